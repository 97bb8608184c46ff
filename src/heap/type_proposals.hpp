#pragma once

#include <atomic>

#include "base/mapping.hpp"
#include "heap/block_map.hpp"
#include "heap/type.hpp"

namespace memwalk {

// What the blocks and roots that point at a block say of it: who holds it, and perhaps its type.
// The proposal with the highest rank wins, so the result does not depend on the order of threads.
class TypeProposals {
 public:
  // Ranks below this only name a holder. A model has the rest for its types.
  static constexpr unsigned kFirstRankWithType = 6;
  static constexpr unsigned kHighestRank = 15;

  struct Proposal {
    unsigned rank = 0;    // 0 if there is none
    uint64_t holder = 0;  // a block's number; roots are numbered after the blocks
    TypeNumber type = 0;
  };

  explicit TypeProposals(BlockNumber blocks) : packed_(blocks) {}

  // Returns the rank that stood before. Any thread may call it.
  unsigned propose(BlockNumber block, Proposal proposal) {
    const uint64_t packed = uint64_t{proposal.rank} << kRankShift |
                            (kHolderMask - proposal.holder) << kTypeBits | proposal.type;
    const std::atomic_ref standing(packed_[block]);
    uint64_t before = standing.load(std::memory_order_relaxed);
    while (before < packed &&
           !standing.compare_exchange_weak(before, packed, std::memory_order_relaxed))
      continue;
    return static_cast<unsigned>(before >> kRankShift);
  }

  // Replaces what stands for `block`, once nothing more will be proposed.
  void settle(BlockNumber block, TypeNumber type) { packed_[block] = type; }

  Proposal operator[](BlockNumber block) const {
    const uint64_t packed = packed_[block];
    return {static_cast<unsigned>(packed >> kRankShift),
            kHolderMask - (packed >> kTypeBits & kHolderMask),
            static_cast<TypeNumber>(packed % (uint64_t{1} << kTypeBits))};
  }

  void prefetch(BlockNumber block) const { prefetchLine(&packed_[block]); }

 private:
  static constexpr unsigned kTypeBits = 24;
  static constexpr unsigned kRankShift = 60;
  static constexpr uint64_t kHolderMask = (uint64_t{1} << (kRankShift - kTypeBits)) - 1;

  ZeroedArray<uint64_t> packed_;
};

}  // namespace memwalk
