#pragma once

#include <memory>

#include "debuginfo/dwarf/data_type.hpp"
#include "heap/typed_pointers.hpp"
#include "languages/dwarf/object.hpp"

namespace memwalk::dwarf {

class Container;
struct Layout;

inline IntegerField integerFieldOf(const DataType::Member& member, uint64_t base = 0) {
  const uint64_t bytes =
      member.bits != 0 ? (member.firstBit + member.bits + 7) / 8 : member.type->bytes;
  return {static_cast<int64_t>(member.offset - base),
          static_cast<uint8_t>(std::clamp<uint64_t>(bytes, 1, 8)), member.firstBit, member.bits};
}

// One kind of pointer.
struct Pointer {
  // What a hint says that it may point to.
  struct Choice {
    const DataType* type;
    bool isArray = false;
    std::optional<IntegerField> tag;  // the choice holds if that has `value`
    uint64_t value = 0;
    bool isTagInTarget = false;  // and else beside the pointer
  };

  // What its declaration says that it points to.
  struct Target {
    enum class Kind : uint8_t {
      Anything,
      Opaque,  // a library's own, which other means name better
      Function,
      Scalars,
      Object,
      Polymorphic,
    };
    Kind kind = Kind::Anything;
    const Layout* layout = nullptr;  // of one object, or of the array of scalars
    bool mayHaveHeader = false;      // it points past the start of its block, as redis's sds does
    std::vector<Choice> choices;
  };

  const DataType* type = nullptr;  // of the pointer itself; null if it may be none
  PointerRole role = PointerRole::Plain;
  bool isArray = false;
  bool isCounted = false;                // it is one of its target's references
  bool isCertain = true;                 // and not one member of a union
  std::vector<IntegerField> neighbours;  // that may be the length of its array
  std::vector<Choice> choices;
  mutable std::optional<Target> target;  // see Layouts::targetOf
};

// A pointer or a container in an object.
struct Slot {
  uint64_t offset = 0;
  std::vector<Route> steps;
  Site site = 0;  // 0 if it is in none of the program's own structs
  std::shared_ptr<const Pointer> pointer;
  const Container* container = nullptr;
};

// Where an object's pointers are, with its structs flattened, and what a block of it is called.
struct Layout {
  struct Part {
    std::string name;  // empty if it is all that the block is for
    uint64_t offset;
    const DataType* type;
    std::vector<Route> steps;
  };

  // A value that few other types would have there.
  struct Check {
    enum class Kind : uint8_t { Bool, NoPointer, ReferenceCount };
    uint64_t offset;
    Kind kind;
  };

  uint32_t number = 0;
  TypeNumber name = 0;
  uint64_t bytes = 0;
  bool isRepeated = false;          // a block has many side by side
  bool isLink = false;              // of an intrusive list, which is never a block of its own
  bool hasReferenceCounts = false;  // it begins with those of a Rust Arc or Rc
  std::vector<Part> parts;
  std::vector<Slot> slots;
  std::vector<Check> checks;
  std::optional<Slot> flexibleMember;  // it has no pointer or container
  const DataType* flexibleElement = nullptr;
  bool flexibleIsOfOne = false;  // it is declared as [1]

  // Null unless it is just one declared type.
  const DataType* type() const {
    return parts.size() == 1 && parts.front().offset == 0 ? parts.front().type : nullptr;
  }
};

}  // namespace memwalk::dwarf
