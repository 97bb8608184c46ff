#pragma once

#include <set>

#include "graph/block_types.hpp"
#include "graph/reachability.hpp"
#include "questions/leaks/leaks_question.hpp"
#include "target/annotations.hpp"

namespace memwalk {

// The blocks that a leak check is about, by number, with what is known of each.
class LeakList {
 public:
  LeakList(const Analysis& analysis, const LeaksQuestion& question);

  const Analysis& analysis() const { return analysis_; }
  std::span<const Leak> leaks() const { return leaks_; }
  // Calls `visit` with each one's position, the leak and its block.
  template <class Visit>
  void forEach(Visit visit) const {
    size_t position = 0;
    analysis_.heap().index.forEach(leaks_, &Leak::block, [&](const Block& block) {
      visit(position, leaks_[position], block);
      ++position;
    });
  }

  // Null unless the question needs types. Equal types have one address.
  const Type* typeOf(const Block& block) const {
    return types_ ? &types_->of(block.number) : nullptr;
  }
  // What it is called with no debug information. Null unless a rule or a baseline may say that.
  const Type* shapeOf(const Block& block) const {
    return shapes_ ? &shapes_->of(block.number) : nullptr;
  }
  std::optional<AllocationStacks::Allocation> allocationOf(const Block& block) const;
  // Its whole size, if it has no record.
  uint64_t requestedOf(const Block& block) const {
    const auto allocation = allocationOf(block);
    return allocation ? allocation->requested : block.bytes;
  }
  // Null unless the block is a chunk of a pool that the program describes.
  const Zone* poolOf(const Block& block) const;
  // The first is the allocator's entry point. For a pool's chunk, that frame has no name.
  std::vector<Frame> framesOf(uint32_t stack) const;

 private:
  const Analysis& analysis_;
  std::vector<Leak> withReachable_;
  std::span<const Leak> leaks_;
  std::optional<BlockTypes> types_;
  std::optional<BlockTypes> shapes_;
  std::span<const Annotations::Chunk> chunks_;
  std::set<uint32_t> stacksOfChunks_;
  std::vector<const Zone*> pools_;  // by zone, and null for one that is no pool
};

}  // namespace memwalk
