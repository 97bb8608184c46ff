#pragma once

#include <span>
#include <vector>

#include "base/cpu.hpp"
#include "graph/edge_rule.hpp"

namespace memwalk {

// The pointers among some of the blocks, such as the lost ones.
//
// A search that starts from one block at a time cannot overlap its cache misses, and along a list
// it would wait for several at each step. So the blocks are read once, in address order and on
// every core, and the search then costs one load from a small array for each step.
class Subgraph {
 public:
  // A block, by its position among those that were given.
  using Member = uint32_t;

  // `blocks` is ascending. Throws Error past two thousand million of them.
  Subgraph(const BlockIndex& index, const EdgeRule& rule, std::span<const BlockNumber> blocks);

  // Offers `claim` each member that `start` points to, and goes on from those that it takes. It
  // must take none twice.
  template <class Claim>
  void follow(Member start, Claim claim) {
    const auto offer = [&](Member target) {
      if (claim(target)) pending_.push_back(target);
    };
    for (pending_.assign(1, start); !pending_.empty();) {
      const Member source = pending_.back();
      pending_.pop_back();
      const auto [entry, ahead] = entries_[source];
      prefetchLine(&entries_[ahead]);
      if (entry == kNoTargets) continue;
      if (entry < kListed) {
        offer(entry);
        continue;
      }
      for (const Member* target = &lists_[source / kChunkMembers][entry - kListed];
           *target != kNoTargets; ++target)
        offer(*target);
    }
  }

 private:
  static constexpr uint32_t kNoTargets = UINT32_MAX;
  static constexpr uint32_t kListed = uint32_t{1} << 31;
  static constexpr size_t kChunkMembers = 64 * kKiB;

  struct Entry {
    uint32_t targets;  // kNoTargets, the only target, or kListed plus where their list starts
    Member ahead;      // the member to prefetch: the one that is some steps further along a list
  };

  void setTargets(Member source, std::span<const Member> targets);
  void findMembersAhead();

  ZeroedArray<Entry> entries_;
  std::vector<std::vector<Member>> lists_;  // for each chunk. A list ends with kNoTargets.
  std::vector<Member> pending_;
};

}  // namespace memwalk
