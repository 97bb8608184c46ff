#include "allocators/jemalloc/tcache.hpp"

#include <set>

namespace memwalk::jemalloc {
namespace {

Range readStack(const Image& image, Address bin, CacheBin::Form form) {
  if (form == CacheBin::Form::Counted) {
    const Address bottom = image.pointer(bin + CacheBin::kBottom);
    // malloc takes the count of an empty bin to -1 for a moment.
    const auto count = static_cast<int32_t>(image.word(bin + CacheBin::kCount));
    return {bottom - uint64_t{kWordBytes} * std::max(count, 0), bottom};
  }
  const Address top = image.pointer(bin + CacheBin::kTop);
  const uint64_t bottom = image.integer(bin + CacheBin::kBottomLowBits, 2).value_or(0);
  return Range::sized(top, static_cast<uint16_t>(bottom - top.value));
}

// From 5.3.1, a bin that is turned off has a stack of no size among the module's constants.
bool isTurnedOff(const Image& image, Address bin, CacheBin::Form form) {
  return form == CacheBin::Form::Topped && image.pointer(bin + CacheBin::kTop) &&
         image.integer(bin + CacheBin::kLimitLowBits, 2) ==
             image.integer(bin + CacheBin::kBottomLowBits, 2);
}

Tcache readTcache(const Image& image, Address record, const Thread* thread, const Layout& layout) {
  Tcache cache{.record = record, .thread = thread};
  for (uint64_t sizeClass = 0; sizeClass < layout.cache.bins; ++sizeClass) {
    const Address bin = record + layout.binOffset(sizeClass);
    if (isTurnedOff(image, bin, layout.cache.form)) continue;
    const Range stack = readStack(image, bin, layout.cache.form);
    if (!stack.end) break;
    cache.stacks.push_back({stack, layout.classBytes[sizeClass]});
  }
  return cache;
}

// A module's TLS lies just below the thread pointer, unless the loader had to allocate it.
const Thread* ownerOf(Address data, const std::map<Address, const Thread*>& byPointer) {
  constexpr uint64_t kMostStaticTls = 256 * kKiB;
  const auto above = byPointer.upper_bound(data);
  return above != byPointer.end() && above->first - data < kMostStaticTls ? above->second : nullptr;
}

// A tcache that the program made shares a block with its stacks, so they lie near it, in order.
bool isExplicitTcache(const Image& image, Address record, const Layout& layout) {
  constexpr uint64_t kReach = kMiB;
  const Range near{record - kReach, record + kReach};
  Address last;
  for (uint64_t sizeClass = 0; sizeClass < layout.smallClasses; ++sizeClass) {
    const Address bin = record + layout.binOffset(sizeClass);
    if (isTurnedOff(image, bin, layout.cache.form)) continue;
    const Range stack = readStack(image, bin, layout.cache.form);
    if (!near.contains(stack) || stack.start < std::exchange(last, stack.end)) return false;
  }
  return static_cast<bool>(last);
}

// The table of such tcaches is in the first base. A vacant entry links to another, or has a small
// mark.
void addExplicitTcaches(const Image& image, Address start, const Layout& layout,
                        std::set<Address>& records) {
  constexpr uint64_t kEntries = 4094;
  const Range table = Range::sized(start, kEntries * kWordBytes);
  for (Address at = start; at < table.end; at += kWordBytes) {
    const Address entry = image.pointer(at);
    if (entry.value <= 1 || table.contains(entry)) continue;
    if (!isExplicitTcache(image, entry, layout)) return;
    records.insert(entry);
  }
}

}  // namespace

std::vector<Tcache> findTcaches(const Target& target, const Instance& instance) {
  const Image& image = *target.image;
  const Layout& layout = instance.layout;
  std::map<Address, const Thread*> byPointer;
  for (const Thread& thread : target.threads) byPointer[thread.threadPointer()] = &thread;

  std::vector<Tcache> caches;
  for (const Address data : instance.threads) {
    // A cache that was turned off still points at the stacks that it has freed.
    if (image.integer(data + layout.thread.cacheEnabled, 1).value_or(0) == 0) continue;
    caches.push_back(
        readTcache(image, data + layout.thread.cache, ownerOf(data, byPointer), layout));
  }
  std::set<Address> records;
  for (const Address table : instance.basePointers)
    addExplicitTcaches(image, table, layout, records);
  for (const Address record : records) caches.push_back(readTcache(image, record, nullptr, layout));
  std::erase_if(caches, [](const Tcache& cache) { return cache.stacks.empty(); });
  return caches;
}

}  // namespace memwalk::jemalloc
