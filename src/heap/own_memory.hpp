#pragma once

#include "heap/allocator.hpp"

namespace memwalk {

// Tells an allocator that is in use from one that is merely loaded, without knowing its layout. An
// allocator that has blocks has mapped memory from the kernel, and its variables point into that
// memory.
class OwnMemory {
 public:
  // `program` has an image, and `facts` has every allocator that could be read.
  OwnMemory(const Program& program, const HeapFacts& facts) : program_(program), facts_(facts) {}

  // Whether a variable of `module` points into anonymous memory that belongs to no allocator that
  // was read, and to no module, thread or loader. Also true if its segments are not known.
  bool isHeldBy(const Module& module) const;

 private:
  const RangeSet& unexplained() const;

  const Program& program_;
  const HeapFacts& facts_;
  mutable std::optional<RangeSet> unexplained_;  // most processes never need it
};

}  // namespace memwalk
