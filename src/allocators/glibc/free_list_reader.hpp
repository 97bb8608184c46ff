#pragma once

#include <string>
#include <vector>

#include "allocators/glibc/layout.hpp"
#include "heap/allocator.hpp"

namespace memwalk::glibc {

// Holds one malloc's blocks while its free lists are read. The chunk headers show a block in a
// tcache or fastbin as used, so such blocks are removed from the used ones here, and counted as
// free.
class FreeListReader {
 public:
  enum class Removal {
    Removed,
    Unwalked,  // the block lies in a part that the walk did not reach
    Refused,   // no used chunk of that size is there: it is on a list twice, or the link is wrong
  };

  FreeListReader(const Image& image, const Layout& layout, const WalkOptions& options,
                 SpanTable& spans, HeapFacts& facts);

  const Image& image() const { return image_; }
  const Layout& layout() const { return layout_; }
  SpanTable& spans() { return spans_; }
  bool listsFreeBlocks() const { return options_.listFreeBlocks; }

  uint64_t chunkBytes(Address block) const {
    return image_.word(block - layout_.word) & ~kFlagBits;
  }
  bool isUsed(Address block) const {
    const Span* span = spans_.find(block);
    return span != nullptr && span->blocks.isStart(block);
  }
  // The zone in whose walked part `block` lies.
  std::optional<uint32_t> zoneOf(Address block) const;
  void prefetch(Address block) const;

  // Removes from the used blocks one that a tcache or fastbin has. A `size` of 0 allows any.
  Removal removeUsed(Address block, uint64_t size);
  // Whether a list may go on through a block that the walk did not reach. Cycles there are caught
  // only by counting.
  bool mayFollowUnwalked(Address block);

  // Counts a free chunk in `bin`, which the caller later passes to addBin.
  void count(Address block, uint64_t size, uint32_t zone, List list, FreeBin& bin);
  void addBin(uint32_t zone, List list, const FreeBin& bin);

  // Whether the image lacks `block`, and the answer is incomplete already. A list that breaks there
  // needs no warning of its own.
  bool leadsIntoMissingMemory(Address block) const;
  // Only the first few get a warning each.
  void reportListDamage(Damage damage);
  // For damage that does not spoil the walk.
  void note(Damage damage) { facts_.damage.add(std::move(damage)); }
  void report(Damage damage) { facts_.report(std::move(damage)); }
  const std::vector<Range>& cachedChunks() const { return cachedChunks_; }
  void noteState(Range inBlock) {
    if (options_.listFreeBlocks) facts_.stateInBlocks.push_back(inBlock);
  }
  void hold(Address block) { facts_.heldBlocks.push_back(block); }
  const std::string& zoneName(uint32_t zone) const { return facts_.zones[zone].name; }

 private:
  const Image& image_;
  const Layout& layout_;
  const WalkOptions& options_;
  SpanTable& spans_;
  HeapFacts& facts_;
  RangeSet unread_;
  std::vector<Range> cachedChunks_;  // in tcaches
  uint64_t unwalkedSteps_;
  unsigned brokenLists_ = 0;
};

}  // namespace memwalk::glibc
