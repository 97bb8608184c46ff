#pragma once

#include <functional>

#include "languages/dwarf/container.hpp"

namespace memwalk::dwarf {

// A container whose elements lie side by side in one block: a vector, a string or a ring buffer.
class ArrayContainer final : public Container {
 public:
  // In elements.
  struct Contents {
    Address start;
    uint64_t capacity = 0;  // 0 if it has no block
    uint64_t size = 0;
    uint64_t first = 0;       // of a ring buffer
    bool isEmbedded = false;  // a short string has its characters in itself
  };

  struct Description {
    const char* noun;  // for its unused capacity
    SourceLanguage language;
    uint64_t pointerOffset;
    std::function<Contents(const Object&)> read;
    uint64_t headerBytes = 0;  // in its block, before the elements
    uint64_t terminators = 0;  // elements there beyond its capacity
    bool isText = false;
  };

  ArrayContainer(Description description, Elements elements, Layouts& layouts)
      : description_(std::move(description)), elements_(std::move(elements)), layouts_(layouts) {}

  void visit(const Object& object, Walker& walker) const override;
  void check(const Object& object, ShapeCheck& check) const override;
  Summary summarise(const Object& object) const override;

 private:
  bool isSound(const Contents& contents) const;
  uint64_t bytesOf(const Contents& contents) const {
    return description_.headerBytes +
           (contents.capacity + description_.terminators) * elements_.bytes();
  }

  Description description_;
  Elements elements_;
  Layouts& layouts_;
};

// No container is larger, and the sizes that are worked out from a smaller one cannot overflow.
inline bool isSoundSize(uint64_t elements, uint64_t bytesEach) {
  constexpr uint64_t kLargestContainer = 1024 * kGiB;
  return elements <= kLargestContainer / std::max<uint64_t>(bytesEach, 1);
}

}  // namespace memwalk::dwarf
