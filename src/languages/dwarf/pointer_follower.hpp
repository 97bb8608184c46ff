#pragma once

#include <absl/container/btree_set.h>

#include <deque>

#include "languages/dwarf/type_guesser.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {

// Decides what a pointer proves of the block that it points into. C lets a pointer to T point at an
// array of T, at a struct that begins with T, or into one that has a T anywhere. Only where the
// block is the size of a T is that settled at once. The rest waits until all surer evidence is in.
class PointerFollower {
 public:
  explicit PointerFollower(Walker& walker)
      : walker_(walker), layouts_(walker.layouts()), guesser_(walker.index(), layouts_) {}

  struct Place {
    Object pointer;
    const Object& holder;  // the object that has it
    uint64_t offset;       // in that
  };
  void follow(const Place& place, const Pointer& pointer, const Block& block);

  // Names a block by its vtable. Returns whether it has one.
  bool followVtable(const Block& block, Address object, Certainty certainty);
  // Names a block that has proved its own type.
  void adopt(const Block& block, const Layout& layout) {
    claimAndVisit(block, layout, Reason::Owner, Certainty::Declared, 0);
  }
  // Names a block if only one type fits it.
  void guess(const Block& block, unsigned leastEvidence = 1);

  // Works on one of the pointers that have waited. Returns false if there is none.
  bool inferNext();

  // Most pointers to the layout with this number led to larger blocks, so the few that fit it may
  // be of some other type too.
  bool isMostlyHeader(uint32_t layout) const {
    return layout < tallies_.size() && tallies_[layout].larger > tallies_[layout].exact;
  }

 private:
  struct Inference {
    Address value;
    const Layout* layout;
    Site site;
    Certainty certainty;
    bool hasLength;              // it is declared as an array, or a member beside it has its length
    bool isMostDerived = false;  // its vtable says so
  };
  // Of the blocks that began with one layout.
  struct FitTally {
    uint64_t exact = 0;
    uint64_t larger = 0;
  };

  bool fitsChoice(const Place& place, const Pointer::Choice& choice, const Block& block,
                  bool isLast) const;
  bool followHint(const Place& place, const Pointer::Target& target, const Block& block);
  void followScalars(const Object& pointer, const Pointer::Target& target, const Block& block,
                     bool hasLength);
  void followObject(const Place& place, const Pointer& pointer, const Layout& layout,
                    const Block& block);
  void claimExact(const Block& block, const Layout& layout, Reason reason, Certainty certainty,
                  Site site);
  void claimAndVisit(const Block& block, const Layout& layout, Reason reason, Certainty certainty,
                     Site site);
  bool inferArray(const Inference& inference, const Block& block);
  bool inferWhole(const Inference& inference, const Block& block);
  void inferBeginning(const Inference& inference, const Block& block);
  void visitPart(const Inference& inference, const Block& block);
  bool isPlausible(Address address, const Layout& layout) const;
  FitTally& tallyOf(const Layout& layout);

  Walker& walker_;
  Layouts& layouts_;
  TypeGuesser guesser_;
  std::deque<Inference> waiting_;
  std::deque<Address> toGuess_;
  absl::btree_set<std::pair<Address, uint32_t>> visitedParts_;
  std::vector<FitTally> tallies_;  // by layout
};

}  // namespace memwalk::dwarf
