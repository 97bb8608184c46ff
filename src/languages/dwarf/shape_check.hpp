#pragma once

#include "heap/block_index.hpp"
#include "languages/dwarf/layouts.hpp"

namespace memwalk::dwarf {

enum class Fit : uint8_t {
  TooSmall,
  Exact,  // an allocator gives such a block to one who asks for that many bytes
  Loose,  // glibc does now and then, where the rest of a free chunk is too small to keep
  Larger,
};

Fit fitOf(uint64_t bytes, const Block& block);
inline bool isGivenFor(uint64_t bytes, const Block& block) {
  const Fit fit = fitOf(bytes, block);
  return fit == Fit::Exact || fit == Fit::Loose;
}
// The smallest request that `block` fits exactly.
uint64_t leastRequestFor(const Block& block);

// Weighs whether some memory looks like a type: its pointers lead where the type says, and its
// other members are no pointers.
class ShapeCheck {
 public:
  ShapeCheck(const BlockIndex& index, Layouts& layouts) : index_(index), layouts_(layouts) {}

  void addObject(const Object& object, const Layout& layout);
  // The part of that which isPlausible() goes by.
  void addPointers(const Object& object, const Layout& layout);
  // For containers.
  void addBlock(Address start, uint64_t bytes, uint64_t mostBytes);
  void addMismatch() { ++mismatches_; }

  bool isText(Address address) const;

  // Enough to take a declaration at its word. A member may be uninitialised, or dangle.
  bool isPlausible() const { return mismatches_ <= matches_; }
  // It has a pointer that is not null, and is sound.
  bool hasMatch() const { return matches_ != 0; }
  bool isFlawless() const { return mismatches_ == 0 && oddScalars_ == 0; }
  // If it is flawless: how many of its pointers lead to just what their types say, such as a block
  // of the right size.
  unsigned evidence() const { return isFlawless() ? evidence_ : 0; }

 private:
  static constexpr size_t kMostExamined = 128;

  void addMatch(bool isEvidence) {
    ++matches_;
    evidence_ += isEvidence ? 1 : 0;
  }
  void addPointer(Address value, const Pointer& pointer);
  void addPointerToBlock(Address value, const Pointer::Target& target, const Block& block);

  const BlockIndex& index_;
  Layouts& layouts_;
  unsigned examined_ = 0;
  unsigned matches_ = 0;
  unsigned mismatches_ = 0;
  unsigned oddScalars_ = 0;
  unsigned evidence_ = 0;
};

}  // namespace memwalk::dwarf
