#include "target/live/fork/region_use.hpp"

#include <algorithm>

#include "base/range_set.hpp"
#include "base/saturating.hpp"

namespace memwalk {

bool isInheritedByFork(const Region& region) {
  // The kernel takes hugetlb pages away from a child when it runs short.
  return !region.shared && !(region.use && (region.use->lostInFork || region.use->hugetlb));
}

bool adoptEarlierUse(std::vector<Region>& regions, const std::vector<Region>& earlier) {
  for (Region& region : regions) {
    const Region* same = containing(earlier, region.range.start);
    if (same != nullptr && same->range == region.range && same->name == region.name) {
      region.use = same->use;
    } else if (!region.isAnonymous()) {
      return false;
    }
  }
  return true;
}

bool correctUseFromClone(std::vector<Region>& regions, const std::vector<Region>& ofClone) {
  for (Region& region : regions) {
    if (!isInheritedByFork(region) || region.isOffLimits()) continue;
    const Region* copy = containing(ofClone, region.range.start);
    if (copy == nullptr || !copy->use || !copy->range.contains(region.range) ||
        !isInheritedByFork(*copy))
      return false;
    if (!region.isAnonymous()) continue;
    // The clone's own sharing does not count.
    const RegionUse before = region.use.value_or(RegionUse());
    RegionUse& use = region.use.emplace(*copy->use);
    use.proportional = minus(use.resident, before.resident - before.proportional);
    RegionUse::Sharing& sharing =
        use.sharing.emplace(before.sharing.value_or(RegionUse::Sharing()));
    sharing.copyOnWrite = std::min(sharing.copyOnWrite, use.resident);
    sharing.privateBytes = use.resident - sharing.copyOnWrite;
  }
  return true;
}

}  // namespace memwalk
