#pragma once

#include <span>
#include <vector>

#include "graph/word_filter.hpp"
#include "heap/block_index.hpp"
#include "target/image.hpp"

namespace memwalk {

// Takes the place of the word filter in a heap whose spans declare compressed or tagged pointers.
//
// A compressed pointer is a small integer, so it counts only inside the blocks of such a span. One
// that is merely tagged is as unlikely to arise by chance as a plain one, and counts anywhere. In a
// span with a SlotMap, only the slots count.
class PointerDecoder {
 public:
  PointerDecoder(const Image& image, const BlockIndex& index);

  bool isNeeded() const { return !stretches_.empty(); }

  // The addresses among the blocks that words of `pieces` stand for. Sets `ends` to where each
  // piece's end. `pieces` lie in the image's extents, or are registers.
  std::span<const Address> filter(std::span<const Bytes> pieces, std::span<size_t> ends);
  // Where each of those words is. Null for one that was decoded with no SlotMap: a block's edges
  // have to be in the order of their offsets.
  std::span<const std::byte* const> places() const { return places_; }

 private:
  struct Stretch {
    Range range;    // in our own memory
    Address start;  // in the target's
    PointerEncoding encoding;
    const SlotMap* slots;
  };

  const Stretch* findStretchWithSlots(Range place);
  void add(Address word, const std::byte* place);
  void addPlain(Bytes piece);
  void addDecoded(Bytes piece, const PointerEncoding& encoding);
  void addSlots(Bytes piece, const Stretch& stretch);

  unsigned wordBytes_;
  WordFilter filter_;
  Range bounds_;
  RangeSet withSlots_;
  std::vector<Stretch> stretches_;
  const Stretch* recent_ = nullptr;
  std::vector<PointerEncoding> everywhere_;
  std::vector<Address> plain_;
  std::vector<const std::byte*> plainPlaces_;
  std::vector<Address> words_;
  std::vector<const std::byte*> places_;
};

}  // namespace memwalk
