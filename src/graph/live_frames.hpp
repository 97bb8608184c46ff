#pragma once

#include "debuginfo/unwinder.hpp"
#include "heap/block_index.hpp"

namespace memwalk {

// A local array of characters or numbers. What the program has not written of it still holds the
// frames of calls that were over before its function began. So a pointer in it to a block that is
// older than its function is stale, and only one to a newer block may have been put there on
// purpose.
struct PlainArray {
  Range range;
  Address callSite;  // from which its function was called
};

// Tells the words of a thread's stack and registers that may be the program's pointers from those
// that only hold what earlier calls left there.
class LiveFrames {
 public:
  struct Words {
    Address lowest;  // all below it is dead
    std::vector<PlainArray> plainArrays;
    std::vector<std::byte> registers;
  };

  LiveFrames(const Program& program, const BlockIndex& index, Unwinder& unwinder)
      : program_(program), target_(program.target), index_(index), unwinder_(unwinder) {}

  // `stack` is the thread's own, and may be empty if that is not known.
  Words of(const Thread& thread, Range stack);

 private:
  bool hasHeapPointer(Range range) const;
  bool isInGlibc(Address code) const;
  std::optional<Address> aboveExitFrames(const Thread& thread) const;
  void skipWaitingFrames(const Thread& thread, Range stack, Words& words);
  std::vector<PlainArray> findPlainArrays(const Thread& thread);

  const Program& program_;
  const Target& target_;
  const BlockIndex& index_;
  Unwinder& unwinder_;
};

}  // namespace memwalk
