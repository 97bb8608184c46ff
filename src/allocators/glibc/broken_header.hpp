#pragma once

#include <optional>
#include <vector>

#include "allocators/glibc/chunk_walk.hpp"

namespace memwalk::glibc {

struct BrokenHeader {
  Address chunk;
  Address previous;  // the chunk before it; null if there is none, or if it may not be the cause
  std::optional<Address> nextSound;  // the chunk from which the walk can go on
  std::vector<WalkedChunk> misread;  // what the walk took for chunks from `chunk` on
};

// Works out which header ended a run, and where sound chunks begin again.
//
// A size that is overwritten by a byte or two can still look right. The walk then goes astray, and
// fails a chunk or two later. Headers alone cannot tell the two cases apart, as used blocks are
// full of old headers. So this also asks which chunks the process has pointers to.
class HeaderSearch {
 public:
  // It makes one pass over all of the image, for the pointers into `memory`.
  HeaderSearch(const Image& image, const Layout& layout, Range memory);

  BrokenHeader examine(const Run& run, const RunEnd& end) const;

 private:
  uint64_t headOf(Address chunk) const { return image_.word(chunk + layout_.word); }
  bool isPointedAt(Address address) const;
  bool hasPointerToBlock(Address chunk) const { return isPointedAt(chunk + layout_.header()); }
  bool followsFreeChunk(Address chunk, Address before) const;
  bool beginsSoundChain(Run run, Address chunk) const;
  std::optional<Address> findSound(const Run& run, Range range, bool mustBeKnown) const;
  bool continuesBlockBefore(Address chunk) const;
  unsigned countKnownInside(const Run& run, Range chunk) const;
  int supportForWrongSize(const Run& run, std::span<const WalkedChunk> chunks,
                          Address failure) const;
  std::optional<Address> findNextSound(const Run& run, Address broken) const;
  bool keepsLowBytes(Address chunk, Address next) const;

  const Image& image_;
  const Layout& layout_;
  Range memory_;
  ZeroedArray<uint64_t> pointedAt_;  // a bit for each two words of `memory_`
};

}  // namespace memwalk::glibc
