#include "target/core/core_page_size.hpp"

#include <elf.h>

#include <algorithm>

namespace memwalk {

uint64_t findPageBytes(const Target& target, uint64_t fileOffsetUnit) {
  const std::span<const uint64_t> possible = target.arch->addressSpace.pageSizes;
  const auto countAligned = [&](uint64_t bytes) -> size_t {
    return std::ranges::count_if(target.regions, [&](const Region& region) {
      return region.range.start.isAligned(bytes) && region.range.end.isAligned(bytes);
    });
  };
  for (const uint64_t stated : {target.auxiliaryValue(AT_PAGESZ), fileOffsetUnit}) {
    if (std::ranges::count(possible, stated) != 0 &&
        2 * countAligned(stated) > target.regions.size())
      return stated;
  }
  uint64_t largest = possible.front();
  for (const uint64_t bytes : possible) {
    if (!target.regions.empty() && countAligned(bytes) == target.regions.size()) largest = bytes;
  }
  return largest;
}

}  // namespace memwalk
