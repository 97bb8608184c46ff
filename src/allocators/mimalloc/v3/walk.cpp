#include "allocators/mimalloc/v3/walk.hpp"

#include "allocators/mapped_memory.hpp"
#include "allocators/mimalloc/damage.hpp"
#include "base/error.hpp"
#include "heap/variables.hpp"

namespace memwalk::mimalloc::v3 {
namespace {

// The steps of reading the pages as zones, in the order of run().
class PageWalk {
 public:
  PageWalk(const Target& target, const Copy& copy, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        copy_(copy),
        pages_(copy.pages),
        facts_(facts),
        firstZone_(facts.zones.size()),
        mapped_(mappedMemory(target)) {
    for (const Thread& thread : target.threads) threadIds_[thread.threadPointer()] = thread.id();
    threadIds_.erase(Address());
  }

  void run(const std::string& namePrefix, const WalkOptions& options, std::vector<Span>& spans) {
    const uint64_t damageBefore = facts_.damage.count();
    addZones(namePrefix);
    if (facts_.zones.size() == firstZone_) {
      facts_.spare.insert(facts_.spare.end(), pages_.pageMap.begin(), pages_.pageMap.end());
      return;
    }
    facts_.zones[firstZone_].bookkeeping = pages_.pageMap;
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    addPages(heap);
    reportBadParts(heap);
    for (const Arena& arena : pages_.arenas) addRestOfArena(arena, heap);
    holdOwnBlocks(heap);
    std::move(heap).finish(spans);

    // Any thread that runs may be between changing a list and changing its count.
    if (facts_.damage.count() == damageBefore &&
        std::ranges::none_of(target_.threads, std::mem_fn(&Thread::isAwake))) {
      checkListLengths(image_, programsPages_, std::span(facts_.zones).subspan(firstZone_), facts_);
    }
  }

 private:
  uint32_t addZone(std::string name, RangeSet memory) {
    if (!memory.empty()) facts_.zones.push_back(makeZone(std::move(name), std::move(memory)));
    return static_cast<uint32_t>(facts_.zones.size() - 1);
  }

  void addZones(const std::string& namePrefix) {
    std::vector<Range> arenas;
    for (const Arena& arena : pages_.arenas) arenas.push_back(arena.range);
    arenas_ = RangeSet(std::move(arenas)) & mapped_;
    std::vector<Range> described;
    for (const MappedPage& each : pages_.sound) described.push_back(each.memory);
    for (const BadRecord& bad : pages_.badRecords) described.push_back(bad.range);
    described_ = RangeSet(std::move(described));
    arenaZone_ = addZone(namePrefix + "arenas", arenas_);
    mappingZone_ = addZone(namePrefix + "outside arenas", (described_ & mapped_) - arenas_);
  }

  uint32_t zoneOf(const MappedPage& each) const {
    return each.isInArena ? arenaZone_ : mappingZone_;
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    for (const MappedPage& each : pages_.sound) {
      if (each.isOwn) continue;
      const Page& page = each.page;
      slabs.push_back({page.firstBlock,
                       page.blockBytes,
                       page.carved,
                       zoneOf(each),
                       {.interiorPointers = page.hasAlignedBlocks || copy_.isInCPython}});
    }
    return slabs;
  }

  void addPages(SlabHeap& heap) {
    std::vector<Chain> chains;
    for (const MappedPage& each : pages_.sound) {
      if (each.isOwn) {
        metadata_.push_back(each.page.blocks());
        continue;
      }
      programsPages_.push_back(&each.page);
      heap.addFree(each.page.uncarved(), zoneOf(each), {Uncarved});
      const auto owner = threadIds_.find(each.owner);
      addChains(each.page, owner != threadIds_.end() ? std::optional(owner->second) : std::nullopt,
                chains);
    }
    heap.releaseChains(chains);
  }

  void reportBadParts(SlabHeap& heap) const {
    for (const BadRecord& bad : pages_.badRecords) {
      const Range range = bad.range;
      if (arenas_.contains(range)) {
        reportBadRecord(bad, arenaZone_, heap);
      } else {
        const bool isInZone = mapped_.contains(range) && !arenas_.overlaps(range);
        reportBadRecord({bad.record, isInZone ? range : Range::sized(range.start, 0)}, mappingZone_,
                        heap);
      }
    }
    for (const Address slot : pages_.badLeaves) {
      heap.reportDamage(brokenPageMap(slot));
    }
  }

  // Each slice is in a page, or free, or holds mimalloc's own data.
  void addRestOfArena(const Arena& arena, SlabHeap& heap) {
    const RangeSet rest = (RangeSet({arena.range}) & mapped_) - described_ - arena.records;
    std::vector<Range> free;
    for (const Vacant& vacant : freeSlices(image_, arena)) {
      for (const Range part : rest.near(vacant.range)) {
        free.push_back(part.clippedTo(vacant.range));
        addVacant({free.back(), vacant.vacancy}, arenaZone_, heap);
      }
    }
    std::vector<Range> missing;
    for (const Range taken : rest - RangeSet(std::move(free))) {
      for (Address slice = taken.start; slice < taken.end; slice += kSliceBytes) {
        (holdsMetadata(image_, arena, slice) ? metadata_ : missing)
            .push_back(Range::sized(slice, kSliceBytes).clippedTo(taken));
      }
    }
    for (const Range range : RangeSet(std::move(missing))) {
      heap.reportUnread(range, arenaZone_, emptyArenaPart(range.start, "page"));
    }
  }

  // Some of its records are ordinary blocks, such as a heap that the program has made.
  void holdOwnBlocks(const SlabHeap& heap) {
    forEachPointer(image_, RangeSet(std::move(metadata_)), [&](Address /*at*/, Address value) {
      if (!heap.usedSlotAt(value).empty()) facts_.heldBlocks.push_back(value);
    });
  }

  const Target& target_;
  const Image& image_;
  const Copy& copy_;
  const Pages& pages_;
  HeapFacts& facts_;
  size_t firstZone_;
  RangeSet mapped_;
  std::map<Address, pid_t> threadIds_;  // by thread pointer

  RangeSet arenas_;
  RangeSet described_;  // by a record, sound or not
  uint32_t arenaZone_ = 0;
  uint32_t mappingZone_ = 0;
  std::vector<const Page*> programsPages_;
  std::vector<Range> metadata_;
};

}  // namespace

void walkPages(const Target& target, const Copy& copy, const std::string& namePrefix,
               const WalkOptions& options, std::vector<Span>& spans, HeapFacts& facts) {
  PageWalk(target, copy, facts).run(namePrefix, options, spans);
}

}  // namespace memwalk::mimalloc::v3
