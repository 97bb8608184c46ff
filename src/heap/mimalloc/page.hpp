#pragma once

#include <span>
#include <vector>

#include "heap/mimalloc/layout.hpp"
#include "heap/slab_heap.hpp"

// What a page of blocks is in every release, wherever its record lies.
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

// Memory that could not be read for the sake of one record.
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

RangeSet mappedMemory(const Target& target);

// Joins `next` to the last of `list` if it goes on from there.
void appendVacant(std::vector<Vacant>& list, Vacant next);

Zone makeZone(std::string name, RangeSet memory);
void addVacant(const Vacant& vacant, uint32_t zone, SlabHeap& heap);
void addChains(const Page& page, std::optional<pid_t> thread, std::vector<Chain>& chains);
void reportBadRecord(const BadRecord& bad, uint32_t zone, SlabHeap& heap);

// Returns whether the two are equal. If not, the heap is incomplete.
bool checkCount(const char* what, Address record, uint64_t claimed, uint64_t found,
                const char* unit, Caveats& caveats);

// A write to a freed block can cut a list short without breaking it. The lists of `pages` have been
// followed to their ends, and counted in `zones`.
void checkListLengths(const Image& image, std::span<const Page* const> pages,
                      std::span<const Zone> zones, Caveats& caveats);

}  // namespace memwalk::mimalloc
