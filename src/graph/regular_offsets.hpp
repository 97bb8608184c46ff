#pragma once

#include <map>
#include <set>

#include "heap/block_index.hpp"
#include "target/image.hpp"

namespace memwalk {

// Finds the offsets at which whole groups of blocks are held, as they are by the links of an
// intrusive list or past a header. Stale pointers into blocks are not so regular.
class RegularOffsets {
 public:
  explicit RegularOffsets(const Image& image) : image_(image) {}

  // For each block that no pointer holds by its start. `offset` is 0 if none points into it either.
  void count(const Block& block, uint64_t offset);
  // Returns whether there is any such group.
  bool decide();

  bool holds(uint64_t blockBytes, uint64_t offset) const {
    return accepted_.contains({blockBytes, offset});
  }

 private:
  using SizeAndOffset = std::pair<uint64_t, uint64_t>;

  const Image& image_;
  std::map<uint64_t, uint64_t> bySize_;
  std::map<SizeAndOffset, uint64_t> bySizeAndOffset_;
  std::set<SizeAndOffset> accepted_;
};

}  // namespace memwalk
