#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/tally.hpp"

namespace memwalk {

// A place where a heap breaks its allocator's rules. Code goes by the fields; the English comes
// last, from describe(). Each allocator makes its own in allocators/NAME/damage.hpp.
struct Damage {
  enum class Kind : uint8_t {
    // The header of a block is overwritten, as after an overflow. `suspect` is the block before.
    // `range` is what could not be walked because of it.
    BrokenHeader,
    // A free list leads to `link`, which cannot be on it, as after a write to a freed block.
    // `suspect` is the block that was written to. With no `link`, the list itself is sound.
    BrokenLink,
    // A free list leads to `suspect`, which is free already: a double free, or else a cycle.
    DoubleFree,
    // A free list has `address`, which is inside the used block `suspect`.
    InvalidFree,
    // A free list has `found` blocks, and the allocator's count says `expected`. `suspect` is the
    // last block on it.
    WrongListLength,
    BadRecord,      // one of the allocator's own records, or a list of them, makes no sense
    WrongTotal,     // the allocator counts `expected` of something, and the walk `found` another
    Overlap,        // two parts of the heap claim the same memory
    MissingMemory,  // the heap may be sound, but the core lacks the bytes at `address`
    Unclassified,   // a plug-in's walk went wrong, as `subject` says
  };

  // Writes the sentence for the user.
  using Wording = std::string (*)(const Damage&);

  Kind kind;
  // The header, record or link that is wrong. Null if the damage has no one place.
  Address address;
  // The block whose misuse would explain it; null if none is known. 0 bytes is an unknown size.
  Address suspect;
  uint64_t suspectBytes = 0;
  Address link;  // where a broken link or record points
  Range range;   // the memory that a bad record describes
  // What was counted. A check sets the blocks, the bytes or both.
  Tally expected;
  Tally found;
  std::string allocator;  // as Zone::allocator; empty if the damage is between two allocators
  std::string zone;       // as Zone::name; empty if it is not known
  std::string subject;    // names the list or the total, such as "Fast bin 3 of main arena"
  Wording wording;

  bool operator==(const Damage&) const = default;
  std::string describe() const { return wording(*this); }
};

// The damage that a walk has met, in order. A ruined heap can have millions of such places, so
// after the first kMostKept they are only counted.
class DamageList {
 public:
  static constexpr size_t kMostKept = 1024;

  void add(Damage damage) {
    if (++count_ <= kMostKept) kept_.push_back(std::move(damage));
  }
  uint64_t count() const { return count_; }
  const std::vector<Damage>& kept() const { return kept_; }
  bool operator==(const DamageList&) const = default;

 private:
  std::vector<Damage> kept_;
  uint64_t count_ = 0;
};

}  // namespace memwalk
