#include "heap/type.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk {
namespace {

std::string describeSize(uint64_t sizeClass) {
  return sizeClass <= TypesBySize::kLargestExact ? fmt::format("{} B", sizeClass)
                                                 : "up to " + formatBytes(sizeClass);
}

}  // namespace

std::string Type::baseName() const {
  return name.empty() && sizeClass ? describeSize(*sizeClass) : name;
}

std::string Type::ownName() const {
  return !name.empty() && sizeClass ? fmt::format("{} ({})", name, describeSize(*sizeClass))
                                    : baseName();
}

std::string Type::fullName() const {
  return heldBy.empty() ? ownName() : fmt::format("{}, held by {}", ownName(), heldBy);
}

uint64_t sizeClassOf(uint64_t blockBytes) {
  return blockBytes <= TypesBySize::kLargestExact ? blockBytes : std::bit_ceil(blockBytes);
}

TypeNumber TypesBySize::add(uint64_t blockBytes) {
  Type type = model_;
  type.sizeClass = sizeClassOf(blockBytes);
  return table_.numberOf(std::move(type));
}

}  // namespace memwalk
