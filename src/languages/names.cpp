#include "languages/names.hpp"

#include <algorithm>

namespace memwalk {

std::string nameIn(const NameBytes& bytes) {
  const std::string_view name = cString(bytes);
  const auto isControl = [](char byte) { return static_cast<unsigned char>(byte) < ' '; };
  return name.size() == bytes.size() || std::any_of(name.begin(), name.end(), isControl)
             ? ""
             : std::string(name);
}

std::string nameAt(const Image& image, Address address) {
  NameBytes bytes{};
  if (image.extentAt(address) != nullptr) image.read(address, bytes);
  return nameIn(bytes);
}

}  // namespace memwalk
