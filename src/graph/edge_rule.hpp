#pragma once

#include "graph/interior_pointers.hpp"
#include "graph/roots.hpp"

namespace memwalk {

// Decides which words count as pointers, and which of those hold their blocks. The leak scan and
// the heap's graph both go by it. Any thread may use it.
class EdgeRule {
 public:
  // With `stacks`, a block ends where its request did.
  EdgeRule(const Target& target, const AllocationStacks* stacks)
      : target_(target), stacks_(stacks) {}

  const Target& target() const { return target_; }
  const AllocationStacks* stacks() const { return stacks_; }

  // Whether the word is known not to be the program's pointer to that block.
  bool isStale(const Pointer& pointer) const {
    return stacks_ != nullptr && isPastRequest(pointer, stacks_);
  }
  bool isStale(const Pointer& pointer, const Root& root) const;

  // Whether it points where the program would: at the block's start, or just past a known header.
  // A block that only other pointers lead to is possibly lost.
  bool holds(const Pointer& pointer) const {
    return pointer.holdsBlock() || isUsualInteriorPointer(pointer, target_, stacks_);
  }
  // A collector honours any pointer into an object from a thread, however it is configured.
  static bool alwaysHolds(const Pointer& pointer, const Root& root) {
    return root.isOfThread() && pointer.span->traits.collected && pointer.isInBlock();
  }

 private:
  const Target& target_;
  const AllocationStacks* stacks_;
};

}  // namespace memwalk
