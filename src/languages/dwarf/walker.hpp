#pragma once

#include <deque>
#include <map>

#include "languages/dwarf/block_claims.hpp"
#include "languages/dwarf/shape_check.hpp"

namespace memwalk::dwarf {

class PointerFollower;

// What one walk has found.
struct WalkResult {
  // Of the containers at one site.
  struct Capacity {
    const char* noun = nullptr;
    SourceLanguage language = SourceLanguage::C;
    uint64_t unusedBytes = 0;
    uint64_t usedBytes = 0;
    uint64_t containers = 0;
    uint64_t emptyContainers = 0;
  };
  // A counted pointer to a block that is definitely lost, which can only be part of a cycle.
  struct CycleLink {
    BlockNumber target;
    Site site;
  };

  BlockClaims claims;
  std::vector<TypeNumber> names;   // by layout: as it stands, and then as a guess
  std::vector<Capacity> capacity;  // by site
  std::vector<CycleLink> cycleLinks;

  // 0 if it has none.
  TypeNumber typeOf(BlockNumber block) const {
    const BlockClaims::Claim claim = claims[block];
    return names[size_t{2} * claim.layout + (claim.isDoubted() ? 1 : 0)];
  }
};

// Spreads types from the objects that it is given, along their pointers. It does not use threads,
// as libdw cannot.
class Walker {
 public:
  // The blocks that the leak scan doubted.
  struct Scope {
    std::vector<bool> isDoubted;
    std::vector<bool> isDefinitelyLost;
  };

  // With a `scope` it keeps to the doubted blocks. All these must outlive it.
  Walker(const BlockIndex& index, Layouts& layouts, TypedPointers& pointers, const Scope* scope);
  ~Walker();

  const BlockIndex& index() const { return index_; }
  const Image& image() const { return image_; }
  Layouts& layouts() const { return layouts_; }
  BlockClaims& claims() { return result_.claims; }
  PointerFollower& follower() const { return *follower_; }

  // `value` has its bytes if it is not in memory.
  void visitVariable(Step name, const DataType& type, Address address, Bytes value = {});
  // A root that is no variable.
  void addRoot(Step name, std::span<const Address> blocks, Label label);
  // Goes on until nothing that is sure is left. With `withInferences`, until nothing is.
  void spread(bool withInferences);
  WalkResult finish() &&;

  // The rest is for containers and pointers.

  // The block around `address`, if the walk may enter it.
  std::optional<Block> findBlock(Address address) const;
  // Start to load what visiting the block at `address` takes. The second needs what the first
  // loads.
  void prefetchBlock(Address address) const {
    index_.prefetch(address);
    image_.prefetch(address);
  }
  void prefetchClaim(Address address) const {
    const Span* const span = index_.table().find(address);
    if (span != nullptr && span->blocks.isCovered(address))
      result_.claims.prefetch(span->blocks.numberAt(address));
  }
  Label labelOf(const Object& object, Label step) const {
    return layouts_.routes().then(object.route, {step}, isGuess(object)).label;
  }
  // Records that the word at `offset` in `from` is a pointer.
  void link(const Object& from, uint64_t offset, Label label, PointerRole role);
  void noteOwner(const Object& from, const Block& block, bool isCounted);

  // A block that a container expects.
  struct Owned {
    Address start;
    uint64_t bytes;
    const Layout& layout;
    uint64_t objects = 1;
    uint64_t spareBytes = 0;  // that it may have besides
  };
  // Names that block, and links to it from the pointer at `offset`. Gives its start, unless there
  // is no such block or it has been visited.
  std::optional<Object> own(const Object& from, uint64_t offset, Label label, const Owned& owned);
  Object enter(const Block& block, Certainty certainty, Site site) const;

  // Visits `count` objects from `first`, which is in a block, now or later.
  void visitBlock(const Object& first, const Layout& layout, uint64_t count = 1);
  void visitMembers(const Object& object, const Layout& layout);
  void visitSlot(const Object& object, const Slot& slot);
  // Of an array in which some elements may be leftovers, those that look sound.
  void visitUncounted(const Object& first, const Layout& layout, uint64_t count);

  struct Room {
    const char* noun;
    SourceLanguage language;
    uint64_t usedBytes;
    Range unused;
  };
  void noteCapacity(const Object& container, const Room& room);

 private:
  struct Pending {
    Address address;
    const Layout* layout;
    uint64_t count;
    Source source;
    Site site;
  };

  static bool isGuess(const Object& object) {
    return object.source.certainty == Certainty::Guessed;
  }
  Object partAt(const Object& object, const Slot& slot) const;
  void visitElements(const Object& first, const Layout& layout, uint64_t count);
  void prefetchAhead(const Object& first, const Layout& layout, uint64_t position,
                     uint64_t count) const;
  void visitFlexibleMember(const Object& object, const Layout& layout);

  const BlockIndex& index_;
  Layouts& layouts_;
  const Image& image_;
  TypedPointers& pointers_;
  const Scope* scope_;
  WalkResult result_;
  std::unique_ptr<PointerFollower> follower_;
  std::deque<Pending> pending_;
  unsigned depth_ = 0;
  uint64_t stepsLeft_;
};

}  // namespace memwalk::dwarf
