#pragma once

#include <span>
#include <vector>

#include "allocators/mimalloc/layout.hpp"
#include "heap/slab_heap.hpp"

// A page of blocks, in a form that is the same for every release.
namespace memwalk::mimalloc {

struct Page {
  Address firstBlock;
  uint64_t blockBytes;
  uint64_t slots;
  uint64_t carved;  // the first so many slots are blocks
  uint64_t used;    // with those that other threads have freed
  Address heap;     // in 2.x, null once abandoned
  Address freeList, localList, remoteList;
  bool hasAlignedBlocks;

  Range blocks() const { return Range::sized(firstBlock, carved * blockBytes); }
  Range uncarved() const { return Range::sized(blocks().end, (slots - carved) * blockBytes); }
  // Whether a free list of this page may hold `link`, which is null at its end.
  bool mayLinkTo(Address link) const {
    return !link || (blocks().contains(link) && (link - firstBlock) % blockBytes == 0);
  }
};

// Memory that could not be read because of one bad record.
struct BadRecord {
  Address record;
  Range range;
};

// What mimalloc records of memory that is in no page.
enum class Vacancy { Committed, AwaitingPurge, Decommitted, NeverUsed };

struct Vacant {
  Range range;
  Vacancy vacancy;
};

// The free lists of each zone. One for each Vacancy follows.
enum List : uint32_t { Free, LocalFree, ThreadFree, Delayed, Uncarved, FirstVacancy };

inline uint64_t valueOf(Bytes record, Field which) {
  return field(record, which.offset, which.bytes);
}

// Whether its slots fit in `span`, its counts agree, and its lists begin at its own blocks.
bool isSoundPage(const Page& page, Range span, const Image& image);

// Joins `next` to the last of `list` if it goes on from there.
void appendVacant(std::vector<Vacant>& list, Vacant next);

Zone makeZone(std::string name, RangeSet memory);
void addVacant(const Vacant& vacant, uint32_t zone, SlabHeap& heap);
void addChains(const Page& page, std::optional<pid_t> thread, std::vector<Chain>& chains);
void reportBadRecord(const BadRecord& bad, uint32_t zone, SlabHeap& heap);

// A write to a freed block can cut a list short without breaking it. The lists of `pages` have been
// followed to their ends, and counted in `zones`.
void checkListLengths(const Image& image, std::span<const Page* const> pages,
                      std::span<const Zone> zones, HeapFacts& facts);

}  // namespace memwalk::mimalloc
