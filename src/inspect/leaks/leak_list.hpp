#pragma once

#include <map>

#include "graph/interior_pointers.hpp"
#include "graph/types/block_types.hpp"
#include "inspect/leaks_question.hpp"

namespace memwalk {

// The blocks that a leak check is about, by number, with what is known of each.
class LeakList {
 public:
  LeakList(const Subject& subject, const Roots& roots, const LeaksQuestion& question);

  const Subject& subject() const { return subject_; }
  std::span<const Leak> leaks() const { return leaks_; }
  const Caveats& caveats() const { return caveats_; }
  // Calls `visit` with each one's position, the leak and its block.
  template <class Visit>
  void forEach(Visit visit) const {
    BlockIndex::Cursor cursor(subject_.heap.index);
    for (size_t position = 0; position < leaks_.size(); ++position)
      visit(position, leaks_[position], cursor.seek(leaks_[position].block));
  }

  // Null unless the question needs types. Equal types have one address.
  const Type* typeOf(const Block& block) const {
    return types_ ? &types_->of(block.number) : nullptr;
  }
  std::optional<AllocationStacks::Allocation> allocationOf(const Block& block) const {
    return findAllocation(subject_.stacks.get(), *block.span, block.range.start);
  }
  std::span<const Frame> framesOf(uint32_t stack);

 private:
  const Subject& subject_;
  std::vector<Leak> leaks_;
  Caveats caveats_;
  std::optional<BlockTypes> types_;
  std::map<uint32_t, std::vector<Frame>> frames_;
};

}  // namespace memwalk
