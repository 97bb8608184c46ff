#include "allocators/glibc/parallel_list_walk.hpp"

#include <unordered_map>

#include "base/cpu.hpp"

namespace memwalk::glibc {
namespace {

struct Walker {
  Address first;
  ListSegment segment;
  // Where the next block is, or null if it cannot be on this list.
  BlockMap* map = nullptr;
  const std::byte* link = nullptr;
};

class ParallelListWalk {
 public:
  ParallelListWalk(FreeListReader& reader, Links links)
      : spans_(reader.spans()), image_(reader.image()), layout_(reader.layout()), links_(links) {}

  void placeWalkers(std::span<const ListSegment> lists) {
    constexpr size_t kCellsApart = 256;
    for (const ListSegment& list : lists) walkers_.push_back({list.next, list});
    for (const Span& span : spans_.spans()) {
      std::vector<uint64_t> sizes;
      for (const ListSegment& list : lists) {
        if (list.zone == span.zone) sizes.push_back(list.usable);
      }
      for (size_t cell = 0; cell < span.blocks.cells().size(); cell += kCellsApart) {
        span.blocks.forEachBlockInCells(cell, cell + 1, [&](Range block) {
          if (std::count(sizes.begin(), sizes.end(), block.size()) != 0)
            walkers_.push_back({block.start, {span.zone, block.size(), block.start}});
        });
      }
    }
    // Every walker takes its first block before any goes further.
    std::erase_if(walkers_, [&](Walker& walker) {
      prefetchNext(walker);
      return !step(walker);
    });
    std::ranges::sort(walkers_, {}, &Walker::first);
  }

  MEMWALK_HOT void advanceWalkers() {
    constexpr size_t kAtOnce = 48;
    std::vector<Walker*> active;
    for (auto waiting = walkers_.begin(); waiting != walkers_.end() || !active.empty();) {
      while (waiting != walkers_.end() && active.size() < kAtOnce) active.push_back(&*waiting++);
      std::erase_if(active, [&](Walker* walker) { return !step(*walker); });
    }
  }

  void extend(std::span<ListSegment> lists) {
    for (Walker& walker : walkers_) {
      byLast_[walker.segment.last.value] = &walker;
      spareSteps_ += walker.segment.blocks;
    }
    for (ListSegment& list : lists) {
      while (extendByWholeSegment(list) || extendByRestOfSegment(list)) continue;
    }
  }

  // Most walkers started from a block that is in use, so their segments belong to no list.
  void restoreUnusedSegments() {
    for (const Walker& walker : walkers_) {
      Address block = walker.first;
      for (uint64_t left = walker.segment.blocks; left != 0; --left) {
        spans_.find(block)->blocks.add(block, walker.segment.usable);
        block = after(block);
      }
    }
  }

 private:
  Address after(Address block) const { return links_.follow(image_, block) + layout_.header(); }

  static bool belongsOn(const ListSegment& list, const ListSegment& segment) {
    return segment.blocks != 0 && segment.zone == list.zone && segment.usable == list.usable;
  }

  bool extendByWholeSegment(ListSegment& list) {
    const auto walker = std::ranges::lower_bound(walkers_, list.next, {}, &Walker::first);
    if (walker == walkers_.end() || walker->first != list.next || !belongsOn(list, walker->segment))
      return false;
    list.next = walker->segment.next;
    list.last = walker->segment.last;
    list.blocks += std::exchange(walker->segment.blocks, 0);
    return true;
  }

  // A block in use may have a stale link, which led its walker onto the list.
  bool extendByRestOfSegment(ListSegment& list) {
    Walker* const walker = findSegmentAhead(list.next);
    if (walker == nullptr || !belongsOn(list, walker->segment)) return false;
    ListSegment before{list.zone, list.usable, walker->first};
    for (; before.next != list.next; before.next = after(before.next)) {
      before.last = before.next;
      if (++before.blocks == walker->segment.blocks) return false;
    }
    list.next = walker->segment.next;
    list.last = walker->segment.last;
    list.blocks += walker->segment.blocks - before.blocks;
    walker->segment = before;
    return true;
  }

  // The walker whose segment ends at or after `block`. Each walker is returned only once.
  Walker* findSegmentAhead(Address block) {
    for (; spareSteps_ != 0 && spans_.find(block) != nullptr; --spareSteps_, block = after(block)) {
      if (const auto found = byLast_.extract(block.value)) return found.mapped();
    }
    return nullptr;
  }

  void prefetchNext(Walker& walker) {
    const Address block = walker.segment.next;
    Span* span = spans_.find(block);
    const Bytes link = image_.view(Range::sized(block, layout_.word));
    const bool mayBeNext =
        span != nullptr && span->zone == walker.segment.zone && link.size() == layout_.word;
    walker.map = mayBeNext ? &span->blocks : nullptr;
    if (!mayBeNext) return;
    walker.link = link.data();
    prefetchLine(walker.link);
    prefetchLine(&walker.map->cellOf(block));
  }

  bool step(Walker& walker) {
    ListSegment& segment = walker.segment;
    const Address block = segment.next;
    if (walker.map == nullptr || !walker.map->isStart(block) ||
        walker.map->blockAt(block).size() != segment.usable) {
      return false;
    }
    walker.map->remove(block, segment.usable);
    segment.next = links_.decode(loadWord(walker.link, layout_.word), block) + layout_.header();
    segment.last = block;
    ++segment.blocks;
    prefetchNext(walker);
    return true;
  }

  SpanTable& spans_;
  const Image& image_;
  const Layout& layout_;
  Links links_;
  std::vector<Walker> walkers_;  // by their first blocks
  std::unordered_map<uint64_t, Walker*> byLast_;
  uint64_t spareSteps_ = 0;
};

}  // namespace

void walkListsInParallel(FreeListReader& reader, Links links, std::span<ListSegment> lists) {
  ParallelListWalk walk(reader, links);
  walk.placeWalkers(lists);
  walk.advanceWalkers();
  walk.extend(lists);
  walk.restoreUnusedSegments();
}

}  // namespace memwalk::glibc
