#include "space/footprints.hpp"

#include <numeric>

#include "base/saturating.hpp"
#include "space/residency.hpp"

namespace memwalk {
namespace {

using Weights = std::vector<uint64_t>;

uint64_t sumOf(const Weights& weights) {
  return std::accumulate(weights.begin(), weights.end(), uint64_t{0});
}

// Shares out `total` to the byte. Where the weights add up to it, each gets exactly its weight.
void apportion(uint64_t total, const Weights& weights, std::span<Footprint> parts,
               Footprint::Figure Footprint::*figure) {
  __extension__ using Wide = unsigned __int128;
  uint64_t weightLeft = sumOf(weights);
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto share =
        static_cast<uint64_t>(weightLeft == 0 ? 0 : Wide{total} * weights[i] / weightLeft);
    parts[i].*figure = share;
    total -= share;
    weightLeft -= weights[i];
  }
}

uint64_t committedBytes(const Region& region, const RegionUse& use) {
  // Hugetlb, shared anonymous and System V memory is charged to the object behind it when that is
  // made, and not to the mapping.
  const bool isPrepaid =
      use.hugetlb || region.name.starts_with("/dev/zero (") || region.name.starts_with("/SYSV");
  if (use.accounted || (isPrepaid && !use.unreserved)) return region.range.size();
  return use.swapped + (region.isSharedMemory() ? use.resident : use.anonymous);
}

void measureRegion(std::span<const Holding> holdings, const Residency& pages,
                   std::span<Footprint> parts) {
  const Region& region = *holdings.front().region;
  const RegionUse use = region.use.value_or(RegionUse());
  Weights sizes;
  for (const Holding& holding : holdings) sizes.push_back(holding.range.size());
  const auto weighBy = [&](const RangeSet& set, const Weights& otherwise) {
    Weights weights;
    for (const Holding& holding : holdings) weights.push_back(set.bytesIn(holding.range));
    return sumOf(weights) != 0 ? weights : otherwise;
  };
  const Weights resident = weighBy(pages.resident, sizes);
  const Weights anonymous = weighBy(pages.anonymous, resident);
  apportion(use.resident, resident, parts, &Footprint::resident);
  apportion(use.proportional, resident, parts, &Footprint::proportional);
  apportion(region.locked ? use.resident : 0, resident, parts, &Footprint::locked);
  apportion(use.huge, resident, parts, &Footprint::huge);
  apportion(use.anonymous, anonymous, parts, &Footprint::anonymous);
  apportion(use.dirty, anonymous, parts, &Footprint::dirty);
  apportion(use.swapped, weighBy(pages.swapped, sizes), parts, &Footprint::swapped);
  const uint64_t committed = committedBytes(region, use);
  apportion(committed, committed == region.range.size() ? sizes : resident, parts,
            &Footprint::committed);
  if (!use.sharing) return;
  const Weights copyOnWrite = weighBy(pages.copyOnWrite, anonymous);
  apportion(use.sharing->copyOnWrite, copyOnWrite, parts, &Footprint::copyOnWrite);
  apportion(use.sharing->lazyFree, anonymous, parts, &Footprint::lazyFree);
  apportion(minus(use.resident, use.sharing->privateBytes),
            region.isAnonymous() ? copyOnWrite : resident, parts, &Footprint::sharedBytes);
  for (Footprint& part : parts) {
    part.sharedBytes = std::min(part.sharedBytes, part.resident);
    part.privateBytes = part.resident.value_or(0) - part.sharedBytes.value_or(0);
  }
}

}  // namespace

std::vector<Footprint> measureHoldings(const Target& target, std::span<const Holding> holdings) {
  std::vector<Footprint> footprints;
  for (const Holding& holding : holdings) footprints.push_back({.reserved = holding.range.size()});
  if (!target.knowsUse()) {
    const RangeSet dumped = target.image ? target.image->written() : RangeSet();
    for (size_t i = 0; i < holdings.size(); ++i)
      footprints[i].dumped = dumped.bytesIn(holdings[i].range);
    return footprints;
  }
  const Residency pages(target);
  for (size_t first = 0, end = 0; first < holdings.size(); first = end) {
    while (end < holdings.size() && holdings[end].region == holdings[first].region) ++end;
    measureRegion(holdings.subspan(first, end - first), pages,
                  std::span(footprints).subspan(first, end - first));
  }
  return footprints;
}

}  // namespace memwalk
