#include "graph/typed_edges.hpp"

#include <algorithm>
#include <utility>

namespace memwalk {

static_assert(TypedPointers::kChunkBlocks == BlockEdges::kChunkBlocks);

void TypedEdges::name(Edge& edge, Label label, PointerRole role) const {
  edge.setLabel(label);
  if (areNamesOnly_ || edge.strength() == Strength::Typed) return;
  if (role == PointerRole::Weak) return edge.setStrength(Strength::Incidental);
  edge.setStrength(pointers_.keeps(role, edge.target) ? Strength::Typed : Strength::Secondary);
}

void TypedEdges::demote(Edge& edge, Strength strength) const {
  if (!areNamesOnly_ && edge.strength() == Strength::Conservative) edge.setStrength(strength);
}

void TypedEdges::nameChunk(size_t chunk, BlockEdges& edges) {
  if (chunk >= pointers_.byChunk.size()) return;
  const auto pointers = std::exchange(pointers_.byChunk[chunk], {});
  const Node first = BlockEdges::firstOf(chunk);

  // All are found before any is named, as the search goes by their old labels.
  std::vector<Edge*> found;
  found.reserve(pointers.size());
  for (const TypedPointers::InBlock& pointer : pointers) {
    const std::span<Edge> own = edges.of(first + pointer.source);
    // A word has an edge to each block around its target. The innermost is the last.
    const auto after = std::ranges::partition_point(own, [&](const Edge& each) {
      return each.label().isOffset() && each.label().offset() <= pointer.offset;
    });
    const bool isFound = after != own.begin() && after[-1].label().offset() == pointer.offset;
    found.push_back(isFound ? &after[-1] : nullptr);
  }
  // A later reading of a word is the better informed, and replaces an earlier one.
  for (size_t i = 0; i < pointers.size(); ++i) {
    if (found[i] != nullptr) name(*found[i], pointers[i].label, pointers[i].role);
  }
}

}  // namespace memwalk
