#include "questions/snapshot/kept_metadata.hpp"

#include <set>

#include "allocators/glibc/links.hpp"
#include "questions/snapshot/kept_pointers.hpp"

namespace memwalk {
namespace {

// The hidden part of a zone that is in none of the program's blocks, used or free.
RangeSet hiddenHeaders(const Heap& heap, uint32_t zone, const RangeSet& hidden) {
  const RangeSet memory = (heap.zones[zone].ownMemory() & hidden) - RangeSet(heap.unread);
  const std::set<Address> allocatorsOwn(heap.heldBlocks.begin(), heap.heldBlocks.end());
  std::vector<Range> blocks;
  forEachBlockIn(memory, heap, [&](const Span& span, Range block) {
    if (span.zone == zone && !allocatorsOwn.contains(block.start)) blocks.push_back(block);
  });
  for (const FreeBlock& block : heap.freeBlocks) {
    if (block.zone == zone && memory.overlaps(block.range)) blocks.push_back(block.range);
  }
  return memory - RangeSet(std::move(blocks));
}

// Text and keys seldom have a zero at either end of four bytes. Sizes and offsets mostly do.
bool looksLikeNumber(uint64_t fourBytes) { return (fourBytes & 0xff) == 0 || fourBytes >> 24 == 0; }

}  // namespace

void keepAllocatorState(const Image& image, const Heap& heap, RedactedCopy& copy) {
  for (const Range range : heap.bookkeeping()) copy.keep(range);
  for (const Range range : heap.stateInBlocks) copy.keep(range);
  const unsigned word = image.wordBytes();
  const RangeSet claimed = heap.claimed();
  const auto isLink = [&](Address to) { return claimed.overlaps(Range::sized(to, 1)); };
  // The rest of a free block is what the program last kept there.
  for (const FreeBlock& free : heap.freeBlocks) {
    const Range block = free.range;
    if (!copy.hidden().overlaps(block) || block.size() < word) continue;
    copy.keepWords(Range::sized(block.start, word), word, [&](Address at, uint64_t link) {
      const Address next = glibc::Links{.mangled = true}.decode(link, at);
      return !next || isLink({link}) || isLink(next);
    });
    // glibc repeats a free chunk's size at its end.
    copy.keepWords({block.end - word, block.end}, word,
                   [&](Address /*at*/, uint64_t size) { return size == block.size() + word; });
  }
}

void keepHeaders(const Heap& heap, uint32_t zone, KeptHeaders which, RedactedCopy& copy) {
  constexpr unsigned kNumberBytes = 4;
  if (which == KeptHeaders::None) return;
  for (const Range range : hiddenHeaders(heap, zone, copy.hidden())) {
    if (which == KeptHeaders::All) {
      copy.keep(range);
    } else {
      copy.keepWords({range.start.alignedUp(kNumberBytes), range.end}, kNumberBytes,
                     [](Address /*at*/, uint64_t value) { return looksLikeNumber(value); });
    }
  }
}

}  // namespace memwalk
