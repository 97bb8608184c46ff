#pragma once

#include "graph/roots.hpp"
#include "stacks/unwinder.hpp"

namespace memwalk {

// Tells the words of a thread's stack and registers that may be the program's pointers from those
// that only hold what earlier calls left there.
class LiveFrames {
 public:
  struct Words {
    Address lowest;  // all below it is dead
    std::vector<PlainArray> plainArrays;
    std::vector<std::byte> registers;
  };

  LiveFrames(const Target& target, const BlockIndex& index) : target_(target), index_(index) {}

  // `stack` is the thread's own, and may be empty if that is not known.
  Words of(const Thread& thread, Range stack);

 private:
  Unwinder& unwinder();
  bool hasHeapPointer(Range range) const;
  bool isInGlibc(Address code) const;
  std::optional<Address> aboveExitFrames(const Thread& thread) const;
  void skipWaitingFrames(const Thread& thread, Range stack, Words& words);
  std::vector<PlainArray> findPlainArrays(const Thread& thread);

  const Target& target_;
  const BlockIndex& index_;
  std::optional<Unwinder> unwinder_;
};

}  // namespace memwalk
