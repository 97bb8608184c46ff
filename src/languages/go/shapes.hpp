#pragma once

#include <map>
#include <unordered_map>

#include "heap/go/binary.hpp"
#include "heap/path.hpp"

namespace memwalk::go {

struct Shape;

// A part of a value that has a pointer, or an array of such parts.
struct Slot {
  uint64_t offset;
  Kind kind;  // Struct stands for a map's link from one bucket to the next
  Label label;
  Shape* target = nullptr;  // what it points at, an element, or a map's bucket; may be null
  uint64_t length = 0;      // of an array, or of an interface's methods
  const std::vector<Slot>* inElement = nullptr;  // of an array
  std::string_view owner;                        // the struct that declares it, and its name there
  std::string_view field;
};
using Slots = std::vector<Slot>;

// How a block keeps values of a type.
enum class Form : uint8_t { One, Array, Map, Channel, ChannelBuffer };

// A type, with what has been worked out about it.
struct Shape {
  GoType type;
  std::string_view name;
  uint64_t size;
  bool isBucket;     // of a map, of either kind
  bool isScheduler;  // a goroutine, a thread or a processor, which no program's object owns
  std::map<Label, Slots> slots;
  std::array<TypeNumber, 10> numbers{};  // by form, and whether it is guessed
  bool isSwissGroup() const { return name.starts_with("map.group"); }
};

class Shapes {
 public:
  Shapes(const Binary& binary, HeapNames& names) : binary_(binary), names_(names) {}

  // Null unless a type's descriptor is there.
  Shape* at(Address type);
  // Their labels begin with `prefix`, which is Label::value() for none.
  const Slots& slotsOf(Shape& shape, Label prefix) { return slotsOf(shape, prefix, 0); }
  TypeNumber numberOf(Shape& shape, Form form, bool guessed);

 private:
  const Slots& slotsOf(Shape& shape, Label prefix, unsigned depth);
  void flatten(Shape& shape, Slot place, unsigned depth, Slots& slots);
  void flattenStruct(Shape& shape, const Slot& place, unsigned depth, Slots& slots);
  void flattenBucket(Shape& bucket, Slots& slots);
  Label join(Label first, Shape& between, Label last);

  const Binary& binary_;
  HeapNames& names_;
  std::unordered_map<uint64_t, Shape> shapes_;
};

}  // namespace memwalk::go
