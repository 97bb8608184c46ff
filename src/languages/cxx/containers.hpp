#pragma once

#include <array>

#include "heap/block_index.hpp"
#include "heap/type_proposals.hpp"
#include "languages/cxx/shapes.hpp"

namespace memwalk::cxx {

// Finds libstdc++'s containers in memory, and proposes types for the blocks that they own.
// Each thread has its own.
class ContainerFinder {
 public:
  ContainerFinder(const Image& image, const BlockIndex& index, GuessRules rules, ShapeTypes& types,
                  TypeProposals& proposals)
      : image_(image), index_(index), rules_(rules), types_(types), proposals_(proposals) {}

  void search(Bytes bytes, uint64_t holder);
  void search(Range range, uint64_t holder);
  // Makes the proposals that are still waiting.
  void finish();

 private:
  // Where a container may begin, in memory that goes on until `end`.
  struct Place {
    const std::byte* start;
    const std::byte* end;
    uint64_t holder;
  };

  // Each stage sifts a whole batch, which spares it branches that cannot be predicted.
  template <class Word>
  void notePointers(Bytes bytes, uint64_t holder);
  template <class Word>
  void examinePlaces();
  void proposeHashNodes(const Words& table, uint64_t holder);
  // Returns whether the block was not known to have that shape.
  bool propose(Shape shape, BlockNumber block, uint64_t blockBytes, uint64_t holder);

  const Image& image_;
  const BlockIndex& index_;
  GuessRules rules_;
  ShapeTypes& types_;
  TypeProposals& proposals_;
  std::array<Place, 512> places_{};
  size_t count_ = 0;
};

}  // namespace memwalk::cxx
