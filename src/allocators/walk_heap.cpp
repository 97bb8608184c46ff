#include "allocators/walk_heap.hpp"

#include <algorithm>

#include "allocators/registry.hpp"
#include "allocators/unread_allocators.hpp"
#include "base/error.hpp"
#include "base/progress.hpp"
#include "heap/nesting.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {

Heap walkHeap(const Program& program, const WalkOptions& options) {
  Progress::begin("walking the heap");
  Heap heap;
  std::vector<Span> spans;
  const Target& target = program.target;
  ReadAllocators read;
  for (const auto& allocator : locateAllocators(program, options)) {
    const size_t zonesBefore = heap.zones.size();
    allocator->walk(target, options, spans, heap);
    const bool hasZones = heap.zones.size() > zonesBefore;
    if (allocator->mayBeMalloc()) read[allocator->name()] = hasZones;
    if (hasZones && !target.arch->isNative && allocator->name() != "glibc") {
      heap.caveats.warn(fmt::format("The reader of {} has not been tested on {}.",
                                    allocator->name(), target.arch->name));
    }
  }
  std::ranges::copy(findRecorderMemory(target, *target.image), std::back_inserter(heap.spare));
  nestZones(heap.zones, spans);
  heap.index = BlockIndex(std::move(spans));
  if (heap.index.table().dropped() != 0) {
    heap.report({.kind = Damage::Kind::Overlap, .wording = [](const Damage& /*damage*/) {
                   return std::string(
                       "Two parts of the heap claim the same memory; one was left out.");
                 }});
  }
  tallyZones(heap.zones, heap.index);
  sortByAddress(heap.freeBlocks);
  heap.walkBroke = !heap.caveats.complete;

  heap.caveats.merge(describeUnreadAllocators(program, read, heap, heap.runtimes));
  return heap;
}

void HeapCheck::prepare(const Target& outline, const Memory& memory) {
  allocators_ = locateAllocators(Program(outline, memory), options_);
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
  const std::optional<DamageList> earlier = heap_ ? std::optional(heap_->damage) : std::nullopt;
  heap_.reset();
  // Damage is real, and another capture would not help, if all threads are asleep or if two
  // attempts show the same damage.
  if (std::all_of(target.threads.begin(), target.threads.end(), std::mem_fn(&Thread::isBlocked)))
    return true;
  heap_ = walkHeap({target, *target.image}, options_);
  return !heap_->midUpdate && (!heap_->walkBroke || heap_->damage == earlier);
}

}  // namespace memwalk
