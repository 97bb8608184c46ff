#include "allocators/tcmalloc/walk.hpp"

#include <array>

#include "allocators/tcmalloc/activity.hpp"
#include "allocators/tcmalloc/damage.hpp"
#include "allocators/tcmalloc/extension.hpp"
#include "allocators/tcmalloc/metadata.hpp"
#include "allocators/tcmalloc/profiler.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::tcmalloc {
namespace {

constexpr const char* kTrimCall = "MallocExtension_ReleaseFreeMemory()";

enum List : uint32_t { ThreadCaches, TransferCache, Central, FreeSpans, ReturnedSpans };
constexpr std::array kListNames = {"thread cache", "transfer cache", "central", "free spans",
                                   "returned spans"};

// TCMALLOC_DISABLE_MEMORY_RELEASE sets a flag that cannot be recognised in memory, so this looks
// for the variable in the environment.
bool mayHaveReleaseOff(const Target& target) {
  constexpr uint64_t kMostBytes = 8 * kMiB;
  const Region* stack = target.regionAt(target.initialStack);
  if (stack == nullptr) return true;
  const Range strings = stack->range.clippedTo(Range::sized(target.initialStack, kMostBytes));
  std::string text;
  for (const Extent& extent : target.image->extentsIn(strings)) {
    text += asText(extent.bytes(strings));
  }
  return text.find("TCMALLOC_DISABLE_MEMORY_RELEASE=") != std::string::npos;
}

// The length that tcmalloc records for a chain, and where.
struct RecordedLength {
  Address record;
  std::optional<uint64_t> blocks;  // unset if its thread may be changing it
};

// The steps of reading the page heap as a zone, in the order of run().
class InstanceWalk {
 public:
  InstanceWalk(const Target& target, const Instance& instance, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        instance_(instance),
        state_(instance.state),
        classes_(instance.sizes.classes),
        facts_(facts),
        zone_(static_cast<uint32_t>(facts.zones.size())),
        midUpdate_(!threadsInside(state_, target.threads, image_).empty()),
        recentWords_(recentWords(state_, target.threads, image_)),
        map_(readPageMap(target, state_, classes_)) {}

  void run(const WalkOptions& options, std::vector<Span>& spans) {
    const uint64_t damageBefore = facts_.damage.count();
    addZone();
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    reportBrokenMap(heap);
    addSpans(heap);
    addTransferCaches(heap);
    for (const ThreadCache& cache : instance_.caches) addThreadCache(cache);
    heap.releaseChains(chains_);
    std::move(heap).finish(spans);

    if (const auto block = findDroppedExtension(image_, state_, map_.spans)) {
      facts_.heldBlocks.push_back(*block);
    }
    if (midUpdate_) facts_.midUpdate = "A thread was inside tcmalloc";
    if (facts_.damage.count() != damageBefore) return;  // the cause has been named
    checkPageTotals();
    if (!midUpdate_) checkChainLengths();
  }

 private:
  uint64_t statistic(uint64_t offset) const { return image_.word(state_.pageHeap.start + offset); }
  uint64_t count(Address at) const { return image_.integer(at, kCountBytes).value_or(0); }

  template <class Wanted>
  RangeSet memoryOfSpans(Wanted wanted) const {
    std::vector<Range> ranges;
    for (const PageSpan& span : map_.spans) {
      if (!wanted(span)) continue;
      if (!ranges.empty() && ranges.back().end == span.range.start) {
        ranges.back().end = span.range.end;
      } else {
        ranges.push_back(span.range);
      }
    }
    return RangeSet(std::move(ranges));
  }

  void addZone() {
    Zone zone{
        .allocator = kAllocator,
        .name = "page heap",
        .memory = memoryOfSpans([](const PageSpan&) { return true; }) | RangeSet(map_.orphans),
        .bookkeeping = {state_.centralLists, state_.pageHeap, instance_.sizes.table}};
    for (const Range range : findMetadata(target_, state_, map_, instance_.caches, zone.memory)) {
      zone.bookkeeping.push_back(range);
    }
    const RangeSet unclaimed = target_.image->written() - zone.memory - RangeSet(zone.bookkeeping);
    for (const Range range :
         findProfilerMemory(*target_.image, unclaimed, target_.pageBytes) - zone.memory) {
      zone.bookkeeping.push_back(range);
    }
    for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
    if (!mayHaveReleaseOff(target_)) {
      zone.trim = {kTrimCall, memoryOfSpans([](const PageSpan& span) {
                     return span.location == Location::Free;
                   })};
    }
    facts_.zones.push_back(std::move(zone));
  }

  bool isHeldByThread(const PageSpan& span) const {
    return std::binary_search(recentWords_.begin(), recentWords_.end(), span.record);
  }

  // The span's blocks are being chained, or the span is on its way back to the page heap.
  bool isInTransit(const PageSpan& span) const {
    return span.sizeClass != 0 && span.blocksOut == 0 && !recentWords_.empty();
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    slabs.reserve(map_.spans.size());
    for (const PageSpan& span : map_.spans) {
      if (span.location != Location::InUse || isInTransit(span)) continue;
      const uint64_t bytes =
          span.sizeClass != 0 ? classes_[span.sizeClass].blockBytes : span.range.size();
      slabs.push_back({span.range.start, bytes, span.range.size() / bytes, zone_});
    }
    return slabs;
  }

  void reportBrokenMap(SlabHeap& heap) const {
    for (const Address word : map_.badLeaves) {
      heap.reportDamage(badLeaf(word));
    }
    for (const Range pages : map_.orphans) {
      heap.reportUnread(pages, zone_, badSpanRecord(pages.start));
    }
  }

  void addChain(Chain chain, RecordedLength length) {
    if (!chain.head && length.blocks.value_or(0) == 0) return;
    chains_.push_back(chain);
    lengths_.push_back(length);
  }

  void addSpans(SlabHeap& heap) {
    for (const PageSpan& span : map_.spans) {
      const SizeClass& sizeClass = classes_[span.sizeClass];
      if (span.location != Location::InUse) {
        heap.addFree(span.range, zone_,
                     {span.location == Location::Free ? FreeSpans : ReturnedSpans});
      } else if (span.sizeClass == 0) {
        if (isHeldByThread(span)) facts_.heldBlocks.push_back(span.range.start);
      } else if (isInTransit(span)) {
        heap.addFree(Range::sized(span.range.start, sizeClass.blockBytes), zone_, {Central},
                     sizeClass.spanBlocks());
        unchainedBlocks_ += sizeClass.spanBlocks();
      } else {
        addChain({span.freeList, {Central}, sizeClass.blockBytes, "a tcmalloc span"},
                 {span.record, sizeClass.spanBlocks() - span.blocksOut});
      }
    }
  }

  void addTransferCaches(SlabHeap& heap) {
    for (uint64_t i = 1; i < classes_.size(); ++i) {
      const Address list = state_.centralList(i);
      const uint64_t batches = count(list + CentralList::kBatchCount);
      if (batches > CentralList::kMostBatches) {
        heap.reportDamage(badCentralList(list));
        continue;
      }
      for (uint64_t batch = 0; batch < batches; ++batch) {
        const Address entry = list + CentralList::kBatches + batch * CentralList::kBatchBytes;
        addChain({image_.pointer(entry),
                  {TransferCache},
                  classes_[i].blockBytes,
                  "tcmalloc's transfer cache"},
                 {entry, classes_[i].batchBlocks});
      }
    }
  }

  void addThreadCache(const ThreadCache& cache) {
    const bool isStill =
        std::any_of(target_.threads.begin(), target_.threads.end(), [&](const Thread& thread) {
          return thread.id() == cache.thread && !mayBeInFastPath(state_, thread);
        });
    for (uint64_t i = 1; i < classes_.size(); ++i) {
      const Address list = cache.list(i);
      const uint64_t length = count(list + CacheRecord::kListLength);
      addChain({image_.pointer(list + CacheRecord::kListHead),
                {ThreadCaches, cache.thread},
                classes_[i].blockBytes,
                "a tcmalloc thread cache"},
               {list, isStill ? std::optional(length) : std::nullopt});
    }
  }

  void checkPageTotals() {
    const Zone& zone = facts_.zones[zone_];
    const auto check = [&](const char* what, uint64_t offset, uint64_t found) {
      if (statistic(offset) == found) return true;
      facts_.report(wrongPageTotal(what, state_.pageHeap.start + offset, statistic(offset), found));
      return false;
    };
    if (check("spans", PageHeap::kSystemBytes, zone.memory.bytes()) &&
        check("free spans", PageHeap::kFreeBytes, zone.freeLists[FreeSpans].tally().bytes)) {
      check("returned spans", PageHeap::kReturnedBytes,
            zone.freeLists[ReturnedSpans].tally().bytes);
    }
  }

  // Only for a chain that has been followed to its end.
  uint64_t lengthOf(const Chain& chain) const {
    uint64_t length = 0;
    for (Address at = chain.head; at; at = image_.pointer(at)) ++length;
    return length;
  }

  // A write to a freed block can cut a chain short without breaking it.
  void checkChainLengths() {
    uint64_t recorded = unchainedBlocks_;
    for (size_t i = 0; i < chains_.size(); ++i) {
      recorded += lengths_[i].blocks ? *lengths_[i].blocks : lengthOf(chains_[i]);
    }
    uint64_t found = 0;
    for (const List list : {ThreadCaches, TransferCache, Central}) {
      found += facts_.zones[zone_].freeLists[list].tally().blocks;
    }
    for (size_t i = 0; i < chains_.size() && found != recorded; ++i) {
      const uint64_t length = lengthOf(chains_[i]);
      if (lengths_[i].blocks.value_or(length) == length) continue;
      facts_.report(
          wrongListLength(chains_[i].name, lengths_[i].record, *lengths_[i].blocks, length));
      return;
    }
  }

  const Target& target_;
  const Image& image_;
  const Instance& instance_;
  const State& state_;
  std::span<const SizeClass> classes_;
  HeapFacts& facts_;
  uint32_t zone_;
  bool midUpdate_;
  std::vector<Address> recentWords_;
  PageMapContents map_;

  std::vector<Chain> chains_;
  std::vector<RecordedLength> lengths_;  // as chains_
  uint64_t unchainedBlocks_ = 0;
};

}  // namespace

void walkInstance(const Target& target, const Instance& instance, const WalkOptions& options,
                  std::vector<Span>& spans, HeapFacts& facts) {
  InstanceWalk(target, instance, facts).run(options, spans);
}

}  // namespace memwalk::tcmalloc
