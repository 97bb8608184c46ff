#pragma once

#include <optional>
#include <string>
#include <vector>

#include "debuginfo/dwarf/dwarf_index.hpp"

namespace memwalk {

class ModuleTypes;
struct DataType;

// A type that is read only when it is first asked for, as one type leads to most of the others.
class TypeLink {
 public:
  TypeLink() = default;
  TypeLink(ModuleTypes& types, Entry entry) : types_(&types), entry_(entry) {}

  const DataType& operator*() const;
  const DataType* operator->() const { return &**this; }

 private:
  ModuleTypes* types_ = nullptr;
  Entry entry_;
  mutable const DataType* type_ = nullptr;
};

// A type as a program declares it, without const and volatile. It never contains itself.
struct DataType {
  enum class Kind : uint8_t {
    Unknown,  // void, a function, or a struct that is only declared
    Bool,
    Byte,  // any integer of one byte
    Signed,
    Unsigned,
    Float,
    Enum,
    Pointer,
    Array,
    Struct,
    Union,
  };

  struct Member {
    std::string_view name;  // empty for a base class
    uint64_t offset;
    const DataType* type;
    uint8_t firstBit = 0;  // these two of a bit field
    uint8_t bits = 0;
  };

  struct VirtualBase {
    uint64_t slot;  // its offset is this many bytes below where the vtable's pointer points
    TypeLink type;
  };

  // One case of a Rust enum.
  struct Variant {
    std::optional<uint64_t> tag;  // unset for the one that all other values stand for
    Member fields;
    Entry entry;
  };

  Kind kind = Kind::Unknown;
  SourceLanguage language = SourceLanguage::C;
  std::string name;      // with its scopes, as the compiler spells it; empty if it has none
  bool isAlias = false;  // `name` is a typedef's
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  unsigned depth = 0;  // of the structs and arrays inside it, which is at most about 100

  TypeLink target;                // of a pointer or an array
  std::optional<uint64_t> count;  // of an array, unless it is flexible
  std::vector<Member> members;
  std::vector<TypeLink> arguments;  // the types among a template's
  bool hasVtable = false;
  std::vector<VirtualBase> virtualBases;
  std::optional<Member> tag;  // of a Rust enum
  std::vector<Variant> variants;
  Entry entry;

  // For the contents of strings, where the DWARF may not have it.
  static const DataType& character();

  bool isAggregate() const { return kind == Kind::Struct || kind == Kind::Union; }
  bool isOfLibrary() const { return isAggregate() && isLibraryName(name, language); }
  // The unknown type, if it has no such argument.
  const DataType& argument(size_t position) const;
  // The first member with this name, at any depth. Its offset is from the start of this type.
  std::optional<Member> find(std::string_view member) const;
  // Whether it is `part`, or has one at `offset` at any depth.
  bool embeds(const DataType& part, uint64_t offset) const;
};

}  // namespace memwalk
