#pragma once

#include <string>

#include "heap/damage.hpp"

namespace memwalk::glibc {

Damage brokenArenaList(Address last);
Damage overlappingArenas();
Damage wrongMmappedTotal(Tally expected, Tally found);
Damage wrongBinTotal(const std::string& zone, bool isLocked, Tally byHeaders, Tally inBins);
Damage shortTcacheBin(std::string bin, Address last, uint64_t expected, uint64_t found);

// What a link that cannot be followed points at.
enum class LinkTarget {
  OverwrittenBlock,  // a block of this list, whose own links or last word are wrong
  FreeBlock,         // memory that is known to be free already
  ElsewhereInHeap,   // the arena's memory, but not the start of a used block
  Elsewhere,
};
// `from` is the block that holds the link, or null for the head of the list.
Damage brokenList(std::string list, Address from, Address to, LinkTarget target);
// The size of `block` is not that of the list which it is on, or it covers a block of that list.
Damage wrongSizeOnList(std::string list, Address chunk, Range block, Range blockBefore);
// A free list has `link`, which is inside the used `block`.
Damage listedInsideBlock(std::string list, Address link, Range block);
// The list is sound, but not the word at `word`, which glibc wrote into the free `block`.
Damage overwrittenFreeBlock(Range block, Address word);

// Each of the rest spoils the walk of one arena, whose name the caller puts in `zone`.
Damage strayTopChunk(Address top);
Damage brokenHeapList(Address heap);
Damage impossibleMainHeap(Range memory, Address top);
Damage wrongSystemMemory(uint64_t expected, uint64_t found);
// `blockBefore` is empty for the first chunk of a heap.
Damage missingHeader(Address sizeWord, Range blockBefore);
// `blockBefore` is also empty if that block may not be the cause. The walk skips `unread`.
Damage brokenHeader(Address chunk, Address block, Range blockBefore, Range unread);

}  // namespace memwalk::glibc
