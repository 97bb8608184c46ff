#pragma once

#include "questions/explore/block_sets.hpp"

namespace memwalk {

// For each block: its own bytes, and those of every block whose best path leads through it. This is
// to one block what `total` is to a holder. It takes 8 bytes a block.
class HeldBytes {
 public:
  // Throws Error soon after a stop is requested.
  HeldBytes(const HeapGraph& graph, const BlockIndex& index, const std::stop_token& stop);

  uint64_t of(Node block) const { return bytes_[block]; }

  // The first `count` of `blocks` that come after `previous`: those that hold the most, and of
  // equals the lowest numbers.
  std::vector<Node> findLargest(const BlockSet& blocks, std::optional<Node> previous,
                                size_t count) const;

 private:
  ZeroedArray<uint64_t> bytes_;
};

}  // namespace memwalk
