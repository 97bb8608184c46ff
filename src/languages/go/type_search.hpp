#pragma once

#include "languages/go/evidence.hpp"

namespace memwalk::go {

// Tells a small object's type by ruling out all the others. The allocator was given one of the
// program's descriptors, and recorded its size class and its pointer bits.
class TypeSearch {
 public:
  // `count` values of a type, side by side.
  struct Candidate {
    Shape* shape;
    uint64_t count;
  };
  // What a typed pointer says is in the block.
  struct Part {
    const Shape* shape;
    uint64_t offset;

    auto operator<=>(const Part&) const = default;
  };

  TypeSearch(const Binary& binary, const BlockIndex& index, Shapes& shapes,
             const Evidence& evidence)
      : binary_(binary),
        image_(*binary.image),
        index_(index),
        shapes_(shapes),
        evidence_(evidence) {}

  // Nothing unless just one type of the program has that size, those bits and that part, and could
  // have the block's contents.
  std::optional<Candidate> find(const Block& block, Part part = {});
  // Whether nothing rules out that `count` such values are there. With no shape, they are bytes.
  bool mayPointAt(Address value, const Shape* shape, uint64_t count) const;

 private:
  using Layout = std::pair<uint64_t, uint64_t>;  // a size, and pointer bits

  struct Candidates {
    std::vector<Candidate> list;  // empty if there are too many to try
    unsigned failures = 0;        // in a row
  };

  void listTypes();
  std::vector<Candidate> listCandidates(Layout layout, Part part);
  bool hasPart(const Shape& shape, Part part, unsigned depth);
  bool mayBeValues(Address start, Candidate values, const Slots& slots);
  bool mayBeSlot(Address place, const Slot& slot);

  const Binary& binary_;
  const Image& image_;
  const BlockIndex& index_;
  Shapes& shapes_;
  const Evidence& evidence_;
  std::optional<std::map<Layout, std::vector<Address>>> types_;
  std::map<std::pair<Layout, Part>, Candidates> candidates_;
};

}  // namespace memwalk::go
