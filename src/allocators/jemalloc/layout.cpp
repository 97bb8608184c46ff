#include "allocators/jemalloc/layout.hpp"

#include <bit>

namespace memwalk::jemalloc {
namespace {

constexpr uint64_t kAddressMask = (1ULL << 48) - 1;

Layout withSizeClasses(uint64_t quantum) {
  Layout layout{};
  if (quantum > kWordBytes) layout.classBytes.push_back(kWordBytes);
  for (uint64_t bytes = quantum; bytes <= INT64_MAX;
       bytes += std::max(quantum, std::bit_floor(bytes) / kClassesPerDoubling)) {
    if (bytes == kSmallestLargeClass) layout.smallClasses = layout.classBytes.size();
    layout.classBytes.push_back(bytes);
  }
  return layout;
}

Layout release52(uint64_t quantum) {
  Layout layout = withSizeClasses(quantum);
  const uint64_t small = layout.smallClasses;
  layout.baseBlocks = 144;
  layout.recordMask = roundDown(kAddressMask, kCacheLineBytes);
  layout.extentState = {16, 2};
  layout.extentClass = {18, 8};
  layout.extentFreeRegions = {26, 10};
  const uint64_t afterSmallBins = 16 + small * CacheBin::kBytes;
  layout.cache = {.form = CacheBin::Form::Counted,
                  .smallBins = 16,
                  .largeBins = roundUp(afterSmallBins + 84 + small, kWordBytes),
                  .bins = layout.classBytes.size()};
  const uint64_t cache = 496;
  layout.thread = {.state = 0,
                   .cacheEnabled = 1,
                   .ring = cache + afterSmallBins + 16,
                   .leafCache = 48,
                   .cache = cache,
                   .ownBlocks = {40, 448},
                   .bytes = cache + layout.binOffset(layout.cache.bins)};
  return layout;
}

Layout release53(uint64_t quantum) {
  Layout layout = withSizeClasses(quantum);
  const uint64_t small = layout.smallClasses;
  layout.baseBlocks = 160;
  layout.recordMask = roundDown(kAddressMask, ExtentRecord::kBytes);
  layout.extentState = {17, 3};
  layout.extentClass = {20, 8};
  layout.extentFreeRegions = {28, 10};
  layout.cache = {.form = CacheBin::Form::Topped,
                  .smallBins = 8,
                  .largeBins = 8 + small * CacheBin::kBytes,
                  .bins = small + 37};
  const uint64_t leafCache = 272 + roundUp(52 + 3 * small, kWordBytes);
  const uint64_t cache = leafCache + 424;
  layout.thread = {.state = leafCache + 384,
                   .cacheEnabled = 0,
                   .ring = 200,
                   .leafCache = leafCache,
                   .cache = cache,
                   .ownBlocks = {104},
                   .bytes = cache + layout.binOffset(layout.cache.bins)};
  return layout;
}

// A thread's data has a counter for each kind of event: 11, and one more with heap profiling, and
// two more with statistics.
Layout release531(uint64_t quantum, uint64_t events) {
  Layout layout = release53(quantum);
  const uint64_t small = layout.smallClasses;
  layout.sizesLargeByPages = true;
  layout.cache.bins = small + 5;
  const uint64_t afterEvents = 40 + events * kWordBytes;
  const uint64_t ring = afterEvents + roundUp(73 + small, kWordBytes);
  const uint64_t leafCache = ring + 56 + roundUp(76 + 4 * small, kWordBytes);
  const uint64_t cache = leafCache + 424;
  layout.thread = {.state = leafCache + 384,
                   .cacheEnabled = 0,
                   .ring = ring,
                   .leafCache = leafCache,
                   .cache = cache,
                   .ownBlocks = {afterEvents + 16},
                   .bytes = cache + layout.binOffset(layout.cache.bins)};
  return layout;
}

}  // namespace

// Redis builds its own copy with a quantum of 8.
std::vector<Layout> knownLayouts() {
  std::vector<Layout> layouts;
  for (const uint64_t quantum : {16, 8}) {
    layouts.push_back(release53(quantum));
    for (const uint64_t events : {14, 13, 12, 11}) layouts.push_back(release531(quantum, events));
    layouts.push_back(release52(quantum));
  }
  return layouts;
}

}  // namespace memwalk::jemalloc
