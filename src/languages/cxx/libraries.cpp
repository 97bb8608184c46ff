#include "languages/cxx/libraries.hpp"

#include <cstring>

namespace memwalk::cxx {
namespace {

// Stripping leaves the messages of a library's exceptions, and the names of its classes.
bool hasConstant(const Module* module, std::string_view text, const Image& image) {
  return module != nullptr && std::ranges::any_of(module->regions, [&](const Region* region) {
           const bool isOnlyCode = region->executable && region != module->regions.front();
           if (region->writable || isOnlyCode) return false;
           return std::ranges::any_of(image.extentsIn(region->range), [&](const Extent& extent) {
             const Bytes bytes = extent.bytes(region->range);
             return memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
           });
         });
}

}  // namespace

GuessRules findGuessRules(const Program& program) {
  const auto has = [&](std::string_view file, std::string_view constant) {
    return program.findModule({}, file) != nullptr ||
           hasConstant(program.mainModule(), constant, *program.target.image);
  };
  const bool hasLibstdcxx = has("libstdc++.so", "basic_string::_M_");
  return {hasLibstdcxx, hasLibstdcxx || has("libc++.so", "NSt3__1"), true};
}

}  // namespace memwalk::cxx
