#pragma once

#include "graph/edges.hpp"
#include "heap/typed_pointers.hpp"

namespace memwalk {

// Gives scanned edges the names and strengths that their declarations call for. Threads may work on
// different chunks side by side.
class TypedEdges {
 public:
  // Beside objects whose references are counted, a declaration gives only a name. Those objects'
  // own rules say what keeps a block.
  TypedEdges(TypedPointers pointers, bool areNamesOnly)
      : pointers_(std::move(pointers)), areNamesOnly_(areNamesOnly) {}

  bool areNamesOnly() const { return areNamesOnly_; }
  std::span<const TypedPointers::Variable> variables() const { return pointers_.variables; }
  std::span<const TypedPointers::Array> arrays() const { return pointers_.arrays; }

  // The edges of `chunk` are labelled with their offsets so far. A chunk can be named only once.
  void nameChunk(size_t chunk, BlockEdges& edges);

  void name(Edge& edge, Label label, PointerRole role) const;
  // For the other words of an object that has a declaration. Most are leftovers in its padding.
  void demote(Edge& edge, Strength strength) const;

 private:
  TypedPointers pointers_;
  bool areNamesOnly_;
};

}  // namespace memwalk
