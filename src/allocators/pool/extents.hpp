#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "target/image.hpp"

namespace memwalk::pool {

// Reads the radix trees of bitmaps in which pools keep their chunks and ranges.
class ExtentReader {
 public:
  // Nodes and leaves must lie in `metadata`.
  ExtentReader(const Image& image, const RangeSet& metadata) : image_(image), metadata_(metadata) {}

  // In address order and disjoint; some may be empty. Sets `damage` where a part is left out.
  std::vector<Range> read(Address root, std::optional<Address>& damage);

 private:
  bool fetch(Address at, uint64_t bytes, std::vector<std::byte>& into);
  void readNode(Address node, std::optional<Range> expected);
  void readLeaf(Address leaf, Address start);
  void readBits(uint64_t starts, uint64_t used, Address start, unsigned granuleShift);
  void extend(Range used);

  const Image& image_;
  const RangeSet& metadata_;
  std::unordered_set<uint64_t> seen_;  // so that damage cannot make a small tree look vast
  std::vector<std::byte> leaf_;
  std::vector<Range> extents_;
  std::optional<Address> damage_;
};

}  // namespace memwalk::pool
