#pragma once

#include "languages/dwarf/routes.hpp"
#include "target/image.hpp"

namespace memwalk::dwarf {

// How sure it is that some memory holds what its type says. What it points to is no surer.
enum class Certainty : uint8_t {
  Guessed,   // the type fits, and no declaration leads here
  Doubtful,  // it may be a leftover: an array's spare element, or a slot that was emptied
  Declared,
};

// A block or a variable whose pointers are being followed.
struct Source {
  enum class Kind : uint8_t {
    Block,
    Variable,
    Unnamed,  // a block of which only some part has a type, so that no field can be named
  };
  Kind kind = Kind::Unnamed;
  Certainty certainty = Certainty::Declared;
  uint32_t number = 0;
  Address start;
  bool borrows = false;  // its pointers give types, but are not how their blocks are kept
};

// Some part of a source.
struct Object {
  const Image* image;
  Address address;  // null if it is in registers
  Bytes bytes;      // as many as lie side by side
  Source source;
  Route route;
  Site site = 0;

  static Object in(const Image& image, Range range) {
    return {&image, range.start, image.view(range)};
  }

  uint64_t integer(uint64_t offset, unsigned width) const {
    if (offset + sizeof(uint64_t) <= bytes.size()) [[likely]]
      return load<uint64_t>(&bytes[offset]) & ~uint64_t{0} >> (64 - 8 * width);
    if (offset + width <= bytes.size() || !address) return field(bytes, offset, width);
    return image->integer(address + offset, width).value_or(0);
  }
  uint64_t word(uint64_t offset) const { return integer(offset, image->wordBytes()); }
  Address pointer(uint64_t offset) const { return {word(offset)}; }

  Object at(uint64_t offset) const {
    Object part = *this;
    part.bytes = slice(bytes, offset);
    if (!address) return part;
    part.address = address + offset;
    if (part.bytes.empty()) part.bytes = image->view({part.address, kAllAddresses.end});
    return part;
  }
};

// An integer member, or a bit field.
struct IntegerField {
  int64_t offset = 0;  // from whatever it says something about
  uint8_t bytes = 1;   // 1 to 8
  uint8_t firstBit = 0;
  uint8_t bits = 0;

  uint64_t mask() const { return ~uint64_t{0} >> (64 - (bits != 0 ? bits : 8 * bytes)); }
  uint64_t read(const Object& object, uint64_t base = 0) const {
    return object.integer(base + offset, bytes) >> firstBit & mask();
  }
};

}  // namespace memwalk::dwarf
