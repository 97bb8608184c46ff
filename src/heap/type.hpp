#pragma once

#include <array>
#include <bit>
#include <compare>
#include <optional>
#include <string>

#include "heap/numbered_values.hpp"

namespace memwalk {

// What a block is.
struct Type {
  enum class Kind : uint8_t {
    Unknown,     // nothing is known but its size
    Text,        // characters
    StringData,  // the characters of a string object
    Class,       // an object whose class is its own, such as Session
    Builtin,     // a language's general-purpose object, such as dict: two are seldom related
    Internal,  // a piece of another object that the language does not show, such as a cache's entry
    Array,     // of objects of a known class
    ArrayData,    // the elements of a container, side by side
    HashBuckets,  // the table that leads to a hash table's nodes
    LinkedNode,   // of a list, a tree or a hash table
  };

  Kind kind = Kind::Unknown;
  std::string name;
  // It goes by the block's shape, or by a pointer in such a block. No record of the program's says
  // that it is so.
  bool guessed = false;
  // Of a LinkedNode: how many words at its start link it to others.
  uint8_t linkWords = 0;
  // If blocks of this type are told apart by size: sizeClassOf() theirs.
  std::optional<uint64_t> sizeClass;
  // Where the name says little, the name of what points at the block may be added.
  std::string heldBy;
  // Debug information gives it.
  bool isDeclared = false;
  // If the block only serves to keep objects of another type, as a container's node does: theirs.
  std::string elementName;

  auto operator<=>(const Type&) const = default;

  bool isNameless() const { return kind == Kind::Unknown || kind == Kind::Text; }
  // Nodes of one container can differ in size, as malloc may give more than was asked for.
  bool isNodeLike(const Type& other) const {
    return kind == Kind::LinkedNode && other.kind == kind && other.linkWords == linkWords;
  }
  bool isArray() const {
    return kind == Kind::Array || kind == Kind::ArrayData || kind == Kind::HashBuckets;
  }

  std::string baseName() const;  // "list node", or "48 B" if it has no name
  std::string ownName() const;   // "list node (48 B)"
  std::string fullName() const;  // "text, held by Session"
  std::string objectName() const { return elementName.empty() ? ownName() : elementName; }
};

// Small sizes are exact, and the rest are rounded up to a power of two.
uint64_t sizeClassOf(uint64_t blockBytes);

using TypeNumber = uint32_t;
using TypeTable = NumberedValues<Type>;

// Remembers the numbers of types that differ only in their size class. One thread uses it.
class TypesBySize {
 public:
  TypesBySize(TypeTable& table, Type model) : table_(table), model_(std::move(model)) {}

  TypeNumber numberOf(uint64_t blockBytes) {
    TypeNumber& number =
        numbers_[blockBytes <= kLargestExact ? blockBytes
                                             : kLargestExact + std::bit_width(blockBytes - 1)];
    if (number == 0) [[unlikely]]
      number = add(blockBytes);
    return number;
  }

  static constexpr uint64_t kLargestExact = 1024;

 private:
  TypeNumber add(uint64_t blockBytes);

  TypeTable& table_;
  Type model_;
  std::array<TypeNumber, kLargestExact + 65> numbers_{};
};

}  // namespace memwalk
