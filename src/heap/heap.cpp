#include "heap/heap.hpp"

#include <fmt/core.h>

#include "base/progress.hpp"
#include "heap/nesting.hpp"
#include "heap/unread_allocators.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {

Tally Heap::used() const {
  Tally total;
  for (const Zone& zone : zones) total += zone.ownUsed();
  return total;
}

Heap walkHeap(const Target& target, const WalkOptions& options) {
  Progress::begin("walking the heap");
  Heap heap;
  std::vector<Span> spans;
  const Site site(target, target.image.value());
  const bool isForeign = target.arch != &nativeArch(target.arch->wordBytes);
  ReadAllocators read;
  for (const auto& allocator : locateAllocators(site, options)) {
    const size_t zonesBefore = heap.zones.size();
    allocator->walk(target, options, spans, heap);
    const bool hasZones = heap.zones.size() > zonesBefore;
    if (allocator->mayBeMalloc()) read[allocator->name()] = hasZones;
    if (hasZones && isForeign && allocator->name() != "glibc") {
      heap.caveats.warn(fmt::format("The reader of {} has not been tested on {}.",
                                    allocator->name(), target.arch->name));
    }
  }
  std::ranges::copy(findRecorderMemory(target, *target.image), std::back_inserter(heap.spare));
  nestZones(heap.zones, spans);
  heap.index = BlockIndex(std::move(spans));
  if (heap.index.table().dropped() != 0) {
    heap.caveats.incomplete("Two parts of the heap claim the same memory; one was left out.");
  }
  tallyZones(heap.zones, heap.index);
  sortByAddress(heap.freeBlocks);
  heap.walkBroke = !heap.caveats.complete;

  heap.caveats.merge(describeUnreadAllocators(site, read, heap, heap.runtimes));
  return heap;
}

void HeapCheck::prepare(const Target& outline, const Memory& memory) {
  allocators_ = locateAllocators(Site(outline, memory), options_);
}

std::vector<pid_t> HeapCheck::busyThreads(std::span<const Thread> threads, const Memory& memory) {
  std::vector<pid_t> busy;
  for (const auto& allocator : allocators_) {
    const std::vector<pid_t> inside = allocator->busyThreads(threads, memory);
    busy.insert(busy.end(), inside.begin(), inside.end());
  }
  std::sort(busy.begin(), busy.end());
  busy.erase(std::unique(busy.begin(), busy.end()), busy.end());
  return busy;
}

bool HeapCheck::accepts(const Target& target) {
  const std::vector<std::string> earlier =
      heap_ ? heap_->caveats.warnings : std::vector<std::string>();
  heap_.reset();
  // What sleeping threads leave, or what is seen twice, is real damage: no pause will mend it.
  if (std::all_of(target.threads.begin(), target.threads.end(), std::mem_fn(&Thread::isBlocked)))
    return true;
  heap_ = walkHeap(target, options_);
  return !heap_->midUpdate && (!heap_->walkBroke || heap_->caveats.warnings == earlier);
}

Heap HeapCheck::heapOf(const Target& target) {
  return heap_ ? std::move(*heap_) : walkHeap(target, options_);
}

}  // namespace memwalk
