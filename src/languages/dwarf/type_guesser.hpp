#pragma once

#include <map>
#include <unordered_map>

#include "languages/dwarf/shape_check.hpp"

namespace memwalk::dwarf {

// Finds the one struct that fits a block by its size and its contents, if only one does.
class TypeGuesser {
 public:
  TypeGuesser(const BlockIndex& index, Layouts& layouts) : index_(index), layouts_(layouts) {}

  // What is known of the block: it has a `type` at `offset`.
  struct Known {
    const DataType* type = nullptr;
    uint64_t offset = 0;
    unsigned leastEvidence = 1;  // the ShapeCheck::evidence() that is needed if `type` is null
  };

  // Null if none fits, or several fit equally well.
  const Layout* guess(const Block& block, Known known);
  ShapeCheck checkOf(const Block& block, const Layout& layout) const;

 private:
  const std::vector<const DataType*>& candidatesFor(const Block& block, Known known);
  uint64_t signatureOf(const Block& block, Known known) const;

  const BlockIndex& index_;
  Layouts& layouts_;
  // By the sizes that fit, and what is known.
  std::map<std::tuple<uint64_t, uint64_t, const DataType*, uint64_t>, std::vector<const DataType*>>
      candidates_;
  std::unordered_map<uint64_t, const Layout*> bySignature_;
  uint64_t trialsLeft_ = 5'000'000;  // which take about a second
};

}  // namespace memwalk::dwarf
