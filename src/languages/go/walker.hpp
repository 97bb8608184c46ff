#pragma once

#include <deque>
#include <set>

#include "heap/typed_pointers.hpp"
#include "languages/go/evidence.hpp"
#include "languages/go/functions.hpp"
#include "languages/go/slice_use.hpp"
#include "languages/go/type_search.hpp"

namespace memwalk::go {

// Spreads types along pointers, and names those pointers. A block keeps the first type that it
// gets, so the surer kinds of step are all taken before the less sure.
class Walker {
 public:
  Walker(const State& state, const BlockIndex& index, HeapNames& names);

  Shapes& shapes() { return shapes_; }
  const Functions& functions() const { return functions_; }
  const PointerBits& pointerBits() const { return evidence_.pointerBits(); }
  const SliceUse& sliceUse() const { return sliceUse_; }
  TypedPointers& pointers() { return pointers_; }
  TypeNumber typeOf(BlockNumber block) const { return types_[block]; }

  // These three add a root.
  void addVariable(const std::string& name, Address address, Shape& shape);
  void addVariable(const std::string& name, Address address, const Slot& only);
  void addUntyped(TypedPointers::Variable variable);
  // Reads the unnamed data that variables point at, under the name of the first that does.
  void addStatics();
  bool isVariable(Address address) const;

  void setType(Address block, TypeNumber type);
  void followPointer(Address value, Shape* shape, bool guessed);
  // Follows all that the roots so far lead to. With `untyped`, through blocks of no type too.
  void spread(bool untyped);
  void readGarbage();

 private:
  static constexpr BlockNumber kInVariable = UINT64_MAX;

  // Values of one type, side by side.
  struct Values {
    BlockNumber block;  // or kInVariable, for the variable that was added last
    Address base;       // of that block
    Range range;
    uint64_t stride;
    const Slots* slots;
    bool guessed;
  };
  // A typed pointer that says too little of its block, and counts only if nothing says more.
  struct Doubtful {
    Address value;
    Shape* shape;  // null for a string
    Form form;
    uint64_t bytes;
    bool guessed;
  };
  struct Static {
    std::string_view name;
    Range range;
    Shape* shape;
    Form form;
  };

  std::optional<Block> untypedBlockAt(Address value) const;
  void readPending();
  void prefetchTargets(Range memory) const;
  void read(const Values& values);
  void readSlot(const Values& in, const Slot& slot, Address place);
  void readSlice(const Values& in, const Slot& slot, Address place);
  void name(const Values& in, Address place, Label label, PointerRole role = PointerRole::Plain);
  void readVariable(std::string_view name, Range memory, uint64_t stride, const Slots& slots);
  void noteStatic(const Values& in, Address value, Shape* shape, Form form, uint64_t count);

  void claim(const Block& block, Shape& shape, Form form, bool guessed);
  bool claimByRecord(const Block& block);
  bool claimBySearch(const Block& block, TypeSearch::Part part = {});
  void readSmallMap(const Block& header, const Block& group);
  void followInterface(Shape* dynamic, Address data, bool guessed);
  void followMap(Address value, Shape* bucket, bool guessed);
  void followMapPart(const Block& from, Address place, Shape& bucket, unsigned levels,
                     bool guessed);
  void followChannel(Address value, Shape* element, bool guessed);
  void followUntyped(Address value);
  void settle(const Doubtful& pointer);
  void readUntyped(const Block& block);
  void readUntypedWord(Address place, Address end);

  const State& state_;
  const Image& image_;
  const BlockIndex& index_;
  HeapNames& names_;
  Shapes shapes_;
  Functions functions_;
  Evidence evidence_;
  TypeSearch search_;
  Range typeData_;
  uint32_t zone_ = UINT32_MAX;  // of Go's objects
  TypeNumber string_;
  TypeNumber guessedString_;
  TypeNumber guessedBytes_;
  TypeNumber guessedMap_;

  TypedPointers pointers_;
  ZeroedArray<TypeNumber> types_;
  std::vector<bool> isReached_;
  std::vector<Values> pending_;
  std::vector<Values> batch_;  // those that are being read
  std::deque<Doubtful> doubtful_;
  std::deque<Address> untyped_;
  std::vector<BlockNumber> byteArrays_;  // by the look of a slice, if nothing says more
  std::set<std::pair<Address, const Shape*>> readParts_;
  std::deque<Static> statics_;
  std::deque<std::string> variableNames_;
  std::deque<Slots> variableSlots_;
  std::map<Address, Address> variables_;  // by end, the start
  std::string_view variable_;             // that is being read
  std::unordered_map<uint64_t, TypeNumber> closures_;
  SliceUse sliceUse_;
  bool isInGarbage_ = false;
};

}  // namespace memwalk::go
