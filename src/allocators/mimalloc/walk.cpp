#include "allocators/mimalloc/walk.hpp"

#include <map>

#include "allocators/mimalloc/activity.hpp"
#include "allocators/mimalloc/damage.hpp"
#include "allocators/mimalloc/metadata.hpp"
#include "allocators/mimalloc/reserve.hpp"
#include "base/error.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::mimalloc {
namespace {

enum Part : uint32_t { Owned, Abandoned, Unused };
constexpr std::array kZoneNames = {"segments", "abandoned", "reserve"};

Part partOf(const Segment& segment) { return segment.owner ? Owned : Abandoned; }

// The steps of reading the segments as zones, in the order of run().
class SegmentWalk {
 public:
  SegmentWalk(const Target& target, const State& state, const Segments& segments, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        state_(state),
        layout_(*segments.layout),
        segments_(segments.inUse),
        reserve_(findReserve(target, state, segments)),
        facts_(facts),
        firstZone_(facts.zones.size()) {
    for (const Thread& thread : target.threads) threadIds_[thread.threadPointer()] = thread.id();
    threadIds_.erase(Address());
  }

  void run(const WalkOptions& options, std::vector<Span>& spans) {
    const uint64_t damageBefore = facts_.damage.count();
    addZones();
    if (facts_.zones.size() == firstZone_) return;
    addMetadata();
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    for (const Segment& segment : segments_) addSegment(segment, heap);
    addReserve(heap);
    addDelayedLists(heap);
    heap.releaseChains(chains_);
    for (const Address made : heaps_) heap.withdraw(made);
    std::move(heap).finish(spans);

    if (!threadsInside(state_, target_.threads, image_).empty()) {
      facts_.midUpdate = "A thread was inside mimalloc";
    }
    // Any thread that runs may be between changing a list and changing its count.
    if (facts_.damage.count() == damageBefore &&
        std::ranges::none_of(target_.threads, std::mem_fn(&Thread::isAwake))) {
      checkPageCounts();
      checkFreeLists();
    }
  }

 private:
  struct HeapPages {
    uint64_t count = 0;
    std::optional<pid_t> thread;
  };

  std::optional<pid_t> ownerOf(const Segment& segment) const {
    const auto found = threadIds_.find(segment.owner);
    return found != threadIds_.end() ? std::optional(found->second) : std::nullopt;
  }

  void addZones() {
    std::array<std::vector<Range>, kZoneNames.size()> memory;
    for (const Segment& segment : segments_) memory[partOf(segment)].push_back(segment.memory);
    memory[Unused] = reserve_.missing;
    for (const Vacant& vacant : reserve_.vacant) memory[Unused].push_back(vacant.range);
    for (const Range slack : reserve_.slack) memory[Unused].push_back(slack);
    for (const Part part : {Owned, Abandoned, Unused}) {
      if (memory[part].empty()) continue;
      zones_[part] = static_cast<uint32_t>(facts_.zones.size());
      facts_.zones.push_back(makeZone(kZoneNames[part], RangeSet(std::move(memory[part]))));
    }
  }

  void addMetadata() {
    Metadata metadata = findMetadata(target_, state_, image_.written() - facts_.claimed());
    heaps_ = std::move(metadata.heaps);
    std::vector<Range>& bookkeeping = facts_.zones[firstZone_].bookkeeping;
    bookkeeping = std::move(metadata.memory);
    for (const Range record : reserve_.arenaRecords) bookkeeping.push_back(record);
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    for (const Segment& segment : segments_) {
      for (const Page& page : segment.pages) {
        slabs.push_back({page.firstBlock,
                         page.blockBytes,
                         page.carved,
                         zones_[partOf(segment)],
                         {.interiorPointers = page.hasAlignedBlocks || state_.isInCPython}});
      }
    }
    return slabs;
  }

  void addSegment(const Segment& segment, SlabHeap& heap) {
    const uint32_t zone = zones_[partOf(segment)];
    const std::optional<pid_t> thread = ownerOf(segment);
    for (const BadRecord& bad : segment.badRecords) reportBadRecord(bad, zone, heap);
    for (const Vacant& span : vacantSpans(image_, segment, layout_)) addVacant(span, zone, heap);
    for (const Page& page : segment.pages) {
      heap.addFree(page.uncarved(), zone, {Uncarved});
      addChains(page, thread, chains_);
      if (!page.heap) continue;
      HeapPages& pages = pagesByHeap_[page.heap];
      pages = {pages.count + 1, thread};
    }
  }

  void addReserve(SlabHeap& heap) const {
    for (const Vacant& vacant : reserve_.vacant) addVacant(vacant, zones_[Unused], heap);
    for (const Range range : reserve_.missing) {
      heap.reportUnread(range, zones_[Unused], emptyArenaPart(range.start, "segment"));
    }
  }

  // A block of a full page that another thread frees goes to the page's heap.
  void addDelayedLists(SlabHeap& heap) {
    for (const auto& [owner, pages] : pagesByHeap_) {
      // A free-threaded CPython keeps each thread's heaps in that thread's state, on no list of
      // ours.
      if (std::ranges::binary_search(heaps_, owner) ||
          (state_.isInCPython && isHeap(image_, owner, *layout_.heap))) {
        chains_.push_back({image_.pointer(owner + layout_.heap->delayedList),
                           {Delayed, pages.thread},
                           0,
                           "a mimalloc heap"});
      } else {
        heap.reportDamage(unknownHeap(owner));
      }
    }
  }

  // A segment that has lost its cookie, or a page its record, leaves no other trace.
  void checkPageCounts() {
    for (const Segment& segment : segments_) {
      if (segment.pagesInUse != segment.pages.size())
        return facts_.report(
            wrongPageCount("segment", segment.start, segment.pagesInUse, segment.pages.size()));
    }
    pagesByHeap_.try_emplace(state_.mainHeap);
    for (const auto& [heap, pages] : pagesByHeap_) {
      const uint64_t claimed = image_.word(heap + layout_.heap->pageCount);
      if (claimed != pages.count)
        return facts_.report(wrongPageCount("heap", heap, claimed, pages.count));
    }
  }

  void checkFreeLists() {
    std::vector<const Page*> pages;
    for (const Segment& segment : segments_) {
      for (const Page& page : segment.pages) pages.push_back(&page);
    }
    checkListLengths(image_, pages, std::span(facts_.zones).subspan(firstZone_), facts_);
  }

  const Target& target_;
  const Image& image_;
  const State& state_;
  const Layout& layout_;
  std::span<const Segment> segments_;
  Reserve reserve_;
  HeapFacts& facts_;
  size_t firstZone_;
  std::map<Address, pid_t> threadIds_;  // by thread pointer

  std::array<uint32_t, kZoneNames.size()> zones_{};  // by Part
  std::vector<Address> heaps_;
  std::map<Address, HeapPages> pagesByHeap_;
  std::vector<Chain> chains_;
};

}  // namespace

void walkSegments(const Target& target, const State& state, const Segments& segments,
                  const WalkOptions& options, std::vector<Span>& spans, HeapFacts& facts) {
  SegmentWalk(target, state, segments, facts).run(options, spans);
}

}  // namespace memwalk::mimalloc
