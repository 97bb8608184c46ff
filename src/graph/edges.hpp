#pragma once

#include <span>
#include <vector>

#include "base/cpu.hpp"
#include "base/mapping.hpp"
#include "heap/path.hpp"

namespace memwalk {

// A block by its number. The roots are numbered after the blocks.
using Node = uint32_t;
inline constexpr Node kNoNode = UINT32_MAX;

// How sure it is that a pointer is the program's way of keeping a block.
enum class Strength : uint8_t {
  Typed,         // an object model vouches for it
  Conservative,  // it points where the program would
  Secondary,     // the same, but its object's declared pointers come first
  Incidental,    // it points somewhere else in the block
};

struct Edge {
  Edge() = default;
  Edge(Node to, Label label, Strength strength)
      : target(to),
        labelBits(label.bits() & kLabelMask),
        strengthBits(static_cast<uint32_t>(strength) & 3),
        isCounted(0),
        isChosen(0) {}

  Label label() const { return Label(labelBits); }
  void setLabel(Label label) { labelBits = label.bits() & kLabelMask; }
  Strength strength() const { return static_cast<Strength>(strengthBits); }
  void setStrength(Strength strength) { strengthBits = static_cast<uint32_t>(strength) & 3; }

  static constexpr uint32_t kLabelMask = (uint32_t{1} << Label::kBits) - 1;

  Node target;
  uint32_t labelBits : Label::kBits;
  uint32_t strengthBits : 2;
  uint32_t isCounted : 1;  // the target's reference count includes it
  uint32_t isChosen : 1;   // it is the last step of the best path to its target
};

// The edges out of each block. They are kept in chunks, which threads fill side by side.
class BlockEdges {
 public:
  static constexpr Node kChunkBlocks = 64 * 1024;

  explicit BlockEdges(Node blocks = 0)
      : chunks_((blocks + kChunkBlocks - 1) / kChunkBlocks), ends_(blocks) {}

  Node blocks() const { return static_cast<Node>(ends_.size()); }
  size_t chunks() const { return chunks_.size(); }
  static Node firstOf(size_t chunk) { return static_cast<Node>(chunk * kChunkBlocks); }
  Node endOf(size_t chunk) const { return std::min(blocks(), firstOf(chunk + 1)); }

  // To fill a chunk: count each edge for its source, and then give them all, in order of source.
  void count(Node source, uint32_t edges = 1) { ends_[source] += edges; }
  void setChunk(size_t chunk, std::vector<Edge> edges);
  void dropChunk(size_t chunk) { chunks_[chunk] = std::vector<Edge>(); }

  std::span<Edge> inChunk(size_t chunk) { return chunks_[chunk]; }
  std::span<const Edge> inChunk(size_t chunk) const { return chunks_[chunk]; }

  std::span<Edge> of(Node block) {
    const uint32_t first = block % kChunkBlocks == 0 ? 0 : ends_[block - 1];
    return {chunks_[block / kChunkBlocks].data() + first, ends_[block] - first};
  }
  std::span<const Edge> of(Node block) const { return const_cast<BlockEdges*>(this)->of(block); }

  // The two loads that of() leads to, in turn.
  void prefetchBounds(Node block) const { prefetchLine(&ends_[block]); }
  void prefetchEdges(Node block) const { prefetchLine(of(block).data()); }

 private:
  std::vector<std::vector<Edge>> chunks_;
  ZeroedArray<uint32_t> ends_;  // within the chunk
};

[[noreturn]] void refuseVastGraph();

}  // namespace memwalk
