#pragma once

#include "graph/roots.hpp"
#include "heap/object_model.hpp"

namespace memwalk {

struct TypingOptions {
  // Where a name says little, as with a buffer or a mere size, it also says who points at the
  // block.
  bool withHolders = false;
  // If set, no other block is read or typed. Ascending.
  std::optional<std::span<const BlockNumber>> only;
  bool hasReachable = true;   // among those
  bool byShapeAlone = false;  // see ObjectModel::makeShapeReader
};

// The type of each block, from the first model that recognises it. The rest go by their sizes.
class BlockTypes {
 public:
  BlockTypes(const Image& image, const BlockIndex& index, const Roots& roots,
             const ObjectModels& models, TypeTable& table, const TypingOptions& options = {});

  TypeNumber numberOf(BlockNumber block) const {
    return isNarrow() ? narrowNumbers_[block] : numbers_[block];
  }
  const Type& of(BlockNumber block) const { return types_[numberOf(block)]; }
  // By number. Some may have no block.
  std::span<const Type> types() const { return types_; }

 private:
  bool isNarrow() const { return narrowNumbers_.size() != 0; }

  // Few programs have 65,536 types, so the second usually takes the place of the first.
  ZeroedArray<TypeNumber> numbers_;
  ZeroedArray<uint16_t> narrowNumbers_;
  std::vector<Type> types_;
};

}  // namespace memwalk
