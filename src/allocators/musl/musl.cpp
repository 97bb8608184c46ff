#include "allocators/musl/musl.hpp"

#include <bit>

#include "allocators/musl/activity.hpp"
#include "allocators/musl/damage.hpp"
#include "allocators/musl/slots.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::musl {
namespace {

constexpr const char* kAllocator = "musl";

// In the order of Group::Home.
constexpr std::array kZoneNames = {"groups", "mmapped", "donated"};

enum List : uint32_t { Available, Freed };
constexpr std::array kListNames = {"available", "freed"};

bool mayShareSpan(std::span<const Group> run, const Group& next, const Target& target) {
  constexpr uint64_t kWidestHole = 128 * kKiB;
  constexpr uint64_t kLargestSpan = 32 * kMiB;  // so that every core has one to fill
  const Range hole{run.back().range.end, next.range.start};
  if (next.home != run.back().home || next.home == Group::Home::LargeMapping) return false;
  return next.range.start - run.front().range.start < kLargestSpan && hole.size() <= kWidestHole &&
         overlapping(target.regions, hole).empty();
}

std::vector<std::span<const Group>> divideIntoRuns(std::span<const Group> groups,
                                                   const Target& target) {
  std::vector<std::span<const Group>> runs;
  while (!groups.empty()) {
    size_t count = 1;
    while (count < groups.size() && mayShareSpan(groups.first(count), groups[count], target))
      ++count;
    runs.push_back(groups.first(count));
    groups = groups.subspan(count);
  }
  return runs;
}

// The steps of reading the heap, in the order of run().
class Walk {
 public:
  Walk(const Target& target, const State& state, const WalkOptions& options, HeapFacts& facts)
      : target_(target),
        state_(state),
        facts_(facts),
        listsFreeBlocks_(options.listFreeBlocks),
        records_(readRecords(*target.image, state)),
        freeSlots_(kAllocator, *target.image, options, facts, {}) {}

  void run(std::vector<Span>& spans) && {
    addZones();
    reportBadRecords();
    const std::vector<std::span<const Group>> runs = divideIntoRuns(records_.groups, target_);
    std::vector<Contents> contents(runs.size());
    parallelFor(runs.size(), [&](size_t i) { contents[i] = readSlots(*target_.image, runs[i]); });
    for (size_t i = 0; i < runs.size(); ++i) {
      addContents(std::move(contents[i]), zones_[static_cast<size_t>(runs[i].front().home)], spans);
    }
    std::move(freeSlots_).finish(spans);
  }

 private:
  // The first zone is added even if it has no memory, because it holds the bookkeeping.
  void addZones() {
    std::array<std::vector<Range>, kZoneNames.size()> memory;
    for (const Group& group : records_.groups)
      memory[static_cast<size_t>(group.home)].push_back(group.range);
    for (size_t home = 0; home < memory.size(); ++home) {
      if (home != 0 && memory[home].empty()) continue;
      zones_[home] = static_cast<uint32_t>(facts_.zones.size());
      Zone zone{.allocator = kAllocator,
                .name = kZoneNames[home],
                .memory = RangeSet(std::move(memory[home]))};
      for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
      facts_.zones.push_back(std::move(zone));
    }
    std::vector<Range>& bookkeeping = facts_.zones[zones_.front()].bookkeeping;
    bookkeeping = records_.areas;
    bookkeeping.push_back(state_.context);
  }

  // The memory of a bad record is in no zone, and so is scanned as a root.
  void reportBadRecords() {
    if (records_.lastAreaBeforeBreak) {
      freeSlots_.reportDamage(brokenAreaList(*records_.lastAreaBeforeBreak));
    }
    for (const Address meta : records_.bad) {
      freeSlots_.reportDamage(badGroupRecord(meta, target_.image->pointer(meta + Meta::kGroup)));
    }
  }

  void addContents(Contents contents, uint32_t zone, std::vector<Span>& spans) {
    if (contents.blocks) spans.push_back({zone, std::move(*contents.blocks)});
    for (const FreeSlots& group : contents.free) {
      addFree(group.firstSlot, group.available, zone, Available);
      addFree(group.firstSlot, group.freed, zone, Freed);
    }
    for (const Range block : contents.overrun) facts_.damage.add(overwrittenEnd(block));
    for (const auto& [slot, overrun] : contents.unsound)
      freeSlots_.reportUnread(slot, zone, brokenSlotHeader(slot.start, overrun));
  }

  void addFree(Range firstSlot, uint32_t mask, uint32_t zone, List list) {
    for (; mask != 0; mask &= mask - 1) {
      const Address slot = firstSlot.start + std::countr_zero(mask) * firstSlot.size();
      freeSlots_.addFree(Range::sized(slot, firstSlot.size()), zone, {list});
      const Address end = slot + firstSlot.size();  // the next slot's header is just before it
      if (listsFreeBlocks_) facts_.stateInBlocks.push_back({end - BlockHeader::kBytes, end});
    }
  }

  const Target& target_;
  const State& state_;
  HeapFacts& facts_;
  bool listsFreeBlocks_;
  Records records_;
  // Counts free slots and damage only. It has no slabs, as a block does not fill its slot.
  SlabHeap freeSlots_;
  std::array<uint32_t, kZoneNames.size()> zones_{};
};

class Mallocng final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    const Module* libc = program.memory.wordBytes() == kWordBytes ? findLibc(program) : nullptr;
    if (libc == nullptr) return false;
    state_ = findState(program, *libc);
    return state_ || (program.target.image && isUnused(program.target, *libc));
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    for (const Thread& thread : threads) {
      if (state_ && isInside(*state_, thread, memory)) busy.push_back(thread.id());
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (!state_) return;
    const uint64_t damageBefore = facts.damage.count();
    Walk(target, *state_, options, facts).run(spans);
    const bool sawDamage = facts.damage.count() != damageBefore;
    for (const Thread& thread : target.threads) {
      if (isInside(*state_, thread, *target.image) ||
          (sawDamage && runsNearItsCode(*state_, thread, *target.image))) {
        facts.midUpdate = "A thread was inside musl's malloc";
      }
    }
  }

 private:
  std::optional<State> state_;  // unset if it was never called
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Mallocng>(); }

}  // namespace memwalk::musl
