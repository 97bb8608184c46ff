#include "allocators/go/go.hpp"

#include <elf.h>

#include "allocators/go/arenas.hpp"
#include "allocators/go/damage.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::go {
namespace {

constexpr const char* kAllocator = "go";

enum List : uint8_t { FreeSlots, FreePages };

uint64_t countUsedSlots(const Image& image, const PageSpan& span) {
  uint64_t used = span.freeIndex;
  for (uint64_t slot = span.freeIndex; slot < span.slots; slot = roundDown(slot, 64) + 64) {
    const uint64_t bits = image.word(span.usedBits + slot / 64 * kWord) >> slot % 64;
    used += std::popcount(bits << (64 - std::min<uint64_t>(span.slots - slot, 64)));
  }
  return used;
}

// A thread that is allocating takes its slot before it counts it.
bool addsUp(const Image& image, const PageSpan& span) {
  return countUsedSlots(image, span) - span.usedSlots <= 1;
}

class HeapWalk {
 public:
  HeapWalk(const Target& target, const State& state, HeapFacts& facts)
      : image_(*target.image),
        state_(state),
        mayHaveMalloc_(state.binary.module->segment(PT_TLS) ||
                       std::ranges::any_of(target.regions, &Region::isOfLibc)),
        facts_(facts),
        arenas_(findArenas(target, state)),
        objects_(static_cast<uint32_t>(facts.zones.size())),
        stacks_(objects_ + 1) {}

  void run(const WalkOptions& options, std::vector<Span>& spans) {
    addZones();
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    for (const PageSpan& span : state_.spans) {
      if (!span.isManual) readSlots(span, heap);
    }
    for (const Address record : state_.badSpans) heap.reportDamage(badSpan(record));
    readFreePages(heap);
    for (const Goroutine& goroutine : state_.goroutines) {
      if (goroutine.isDead) {
        heap.release(goroutine.stack.start, {0});
      } else if (!goroutine.frames.empty()) {
        facts_.frames.push_back(goroutine.frames);
      }
    }
    std::move(heap).finish(spans);
  }

 private:
  RangeSet pagesOfSpans(bool onlyManual) const {
    std::vector<Range> pages;
    for (const PageSpan& span : state_.spans) {
      if (span.isManual || !onlyManual) pages.push_back(span.range);
    }
    return RangeSet(std::move(pages));
  }

  void addZones() {
    const RangeSet manual = pagesOfSpans(true) & arenas_.memory;
    facts_.zones.push_back({.allocator = kAllocator,
                            .name = "GC heap",
                            .memory = arenas_.memory - manual,
                            .bookkeeping = {arenas_.bookkeeping.begin(), arenas_.bookkeeping.end()},
                            .freeLists = {{"free slots"}, {"free pages"}},
                            .managed = true});
    facts_.zones.push_back({.allocator = kAllocator,
                            .name = "goroutine stacks",
                            .memory = manual,
                            .freeLists = {{"stacks of ended goroutines"}}});
  }

  // A stack is a block so that its goroutine can hold it. Only its live frames are scanned, as
  // roots.
  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    for (const PageSpan& span : state_.spans) {
      if (span.isManual || !addsUp(image_, span)) continue;
      slabs.push_back(
          {span.range.start,
           span.slotBytes,
           span.slots,
           objects_,
           {.pointerFree = span.pointerFree, .collected = true, .interiorPointers = true}});
    }
    for (const Goroutine& goroutine : state_.goroutines) {
      if (goroutine.stack.empty()) continue;
      slabs.push_back(
          {goroutine.stack.start, goroutine.stack.size(), 1, stacks_, {.pointerFree = true}});
    }
    return slabs;
  }

  void readSlots(const PageSpan& span, SlabHeap& heap) {
    if (!addsUp(image_, span))
      return heap.reportUnread(span.range, objects_,
                               wrongSlotCount(span, countUsedSlots(image_, span)));
    for (uint64_t slot = span.freeIndex; slot < span.slots; ++slot) {
      if (!span.isUsed(image_, slot))
        heap.release(span.range.start + slot * span.slotBytes, {FreeSlots});
    }
    holdFinalizers(span);
    if (span.pointerFree && mayHaveMalloc_) holdNativeBlocks(span);
  }

  // To the collector a uintptr is no pointer, and nor is a pointer to an incomplete C type.
  void holdNativeBlocks(const PageSpan& span) {
    for (const Extent& extent : image_.extentsIn(span.range)) {
      const uint64_t first = extent.range.clippedTo(span.range).start - span.range.start;
      forEachWord(extent.bytes(span.range), kWord, [&](size_t offset, uint64_t word) {
        const Address value{word};
        if (value && value.isAligned(kWord) && image_.extentAt(value) != nullptr &&
            !arenas_.memory.contains(Range::sized(value, 1)) &&
            span.isUsed(image_, (first + offset) / span.slotBytes))
          facts_.heldBlocks.push_back(value);
      });
    }
  }

  void holdFinalizers(const PageSpan& span) {
    // The third word of a finalizer's or a cleanup's record is its closure, or the fourth.
    Address special = span.specials;
    for (uint64_t left = 4 * span.slots; special && left != 0; --left) {
      for (const uint64_t word : {2, 3}) {
        const Address held = image_.pointer(special + word * kWord);
        if (containing(state_.spans, held) != nullptr) facts_.heldBlocks.push_back(held);
      }
      special = image_.pointer(special);
    }
  }

  // The pages of a span whose record is lost cannot be told from free ones.
  void readFreePages(SlabHeap& heap) {
    const RangeSet free = arenas_.memory - pagesOfSpans(false);
    if (state_.badSpans.empty()) facts_.zones[objects_].trim = Trim{"debug.FreeOSMemory()", free};
    for (const Range pages : free) {
      if (state_.badSpans.empty()) {
        heap.addFree(pages, objects_, {FreePages});
      } else {
        facts_.unread.push_back(pages);
        facts_.zones[objects_].unreadBytes += pages.size();
      }
    }
  }

  const Image& image_;
  const State& state_;
  bool mayHaveMalloc_;
  HeapFacts& facts_;
  Arenas arenas_;
  uint32_t objects_;  // these two are zones
  uint32_t stacks_;
};

class GoHeap final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  // A release that keeps its records another way fails here, and is named as unread.
  bool locate(const Program& program) override {
    const std::optional<State> state = State::find(program);
    if (!state) return false;
    const auto wrong = std::ranges::count_if(state->spans, [&](const PageSpan& span) {
      return !span.isManual && !addsUp(*program.target.image, span);
    });
    return static_cast<size_t>(wrong) <= state->spans.size() / 4;
  }

  // No thread needs waiting for: Go fills in a span's record before it makes the span visible.
  std::vector<pid_t> busyThreads(std::span<const Thread> /*threads*/,
                                 const Memory& /*memory*/) const override {
    return {};
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    const Program program(target, *target.image);
    if (const std::optional<State> state = State::find(program))
      HeapWalk(target, *state, facts).run(options, spans);
  }
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<GoHeap>(); }

}  // namespace memwalk::go
