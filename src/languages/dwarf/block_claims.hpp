#pragma once

#include "base/cpu.hpp"
#include "base/mapping.hpp"
#include "languages/dwarf/layout.hpp"

namespace memwalk::dwarf {

// Why a block is thought to have its layout. A later reason overrules an earlier one.
enum class Reason : uint8_t {
  None,
  Scalars,    // a pointer to characters or numbers, which may only be a cursor
  Beginning,  // it is larger than what the pointer says
  Guess,
  Inferred,  // an array of unknown length, the struct around a link, a hint or a leftover
  Pointer,
  Owner,  // a container, a smart pointer or its own vtable
};

// The layout of each block.
class BlockClaims {
 public:
  struct Claim {
    uint32_t layout : 24;  // its number
    uint32_t reasonBits : 3;
    uint32_t isGuess : 1;
    uint32_t hasOwner : 1;
    uint32_t isUnproved : 1;   // nothing in the block bears its layout out
    uint32_t isContested : 1;  // a pointer of another type leads to it too

    // The pointer that gave it its layout may dangle.
    bool isDoubted() const { return isGuess != 0 || (isUnproved != 0 && isContested != 0); }
    Reason reason() const { return static_cast<Reason>(reasonBits); }
  };

  BlockClaims(BlockNumber blocks, Use use) : claims_(blocks, use) {}

  Claim operator[](BlockNumber block) const { return claims_[block]; }
  void prefetch(BlockNumber block) const { prefetchLine(&claims_[block]); }

  // Returns whether the block's contents have to be visited anew.
  bool claim(BlockNumber block, const Layout& layout, Reason reason, Certainty certainty) {
    const Claim before = claims_[block];
    reason = std::min(reason, certainty == Certainty::Guessed    ? Reason::Guess
                              : certainty == Certainty::Doubtful ? Reason::Inferred
                                                                 : Reason::Owner);
    if (reason <= before.reason()) return false;
    claims_[block] = {layout.number & ((1U << 24) - 1),
                      static_cast<uint32_t>(reason) & 7,
                      certainty == Certainty::Guessed ? 1U : 0U,
                      before.hasOwner,
                      0,
                      before.isContested | (before.reason() == Reason::Scalars ? 1U : 0U)};
    return before.layout != layout.number || before.reason() < Reason::Pointer;
  }
  // Another declaration contradicts the one that stands.
  void doubt(BlockNumber block) { claims_[block].isGuess = 1; }
  void noteUnproved(BlockNumber block) { claims_[block].isUnproved = 1; }
  void contest(BlockNumber block) { claims_[block].isContested = 1; }
  void withdraw(BlockNumber block) { claims_[block].reasonBits = 0; }
  void noteOwner(BlockNumber block) { claims_[block].hasOwner = 1; }

 private:
  ZeroedArray<Claim> claims_;
};

}  // namespace memwalk::dwarf
