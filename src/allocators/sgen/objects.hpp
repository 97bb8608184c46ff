#pragma once

#include <unordered_map>

#include "target/image.hpp"

namespace memwalk::sgen {

// During a collection, the low bits of an object's first word say what has become of it.
inline constexpr uint64_t kTagMask = 7;
inline constexpr uint64_t kForwardedTag = 1;  // the rest of the word is the address of its copy

inline constexpr uint64_t kLargestSmallObject = 8000;

// Works out the sizes of objects from their classes.
class ObjectSizes {
 public:
  explicit ObjectSizes(const Image& image) : image_(image) {}

  bool isVtable(Address vtable) { return shapeOf(vtable) != nullptr; }
  // With its padding. 0 if no object is there.
  uint64_t of(Address object);
  // Of an array that only fills a gap. Its class has little but the size of an element.
  uint64_t ofFiller(Address filler) const;

 private:
  struct Shape {
    uint64_t bytes;
    uint64_t elementBytes;
    uint64_t rank;
    bool isString;
  };

  const Shape* shapeOf(Address vtable);

  const Image& image_;
  std::unordered_map<uint64_t, Shape> byVtable_;
  Address lastVtable_;
  const Shape* lastShape_ = nullptr;
};

}  // namespace memwalk::sgen
