#pragma once

#include "graph/edge_rule.hpp"
#include "graph/edges.hpp"
#include "heap/object_model.hpp"

namespace memwalk {

// The objects of the models that count references, with the references that those can list.
//
// A count says how many references an object has. Once the listed ones add up to it, any other word
// that points at the object is proved to be no reference: it is a cache entry, a weak reference or
// a leftover. So the model need not know where its runtime keeps such words.
class CountedObjects {
 public:
  CountedObjects(const BlockIndex& index, const ObjectModels& models, LabelTable& labels);

  // No model counts references. The rest is not to be asked then.
  bool empty() const { return states_.size() == 0; }

  BlockEdges& references() { return references_; }

  bool isObject(Node block) const { return states_[block].isObject != 0; }
  // All its pointers are among the references, so it need not be scanned.
  bool isDescribed(Node block) const { return states_[block].isDescribed != 0; }
  bool isContainer(Node block) const { return states_[block].isContainer != 0; }
  // The part of `block`, which is not described, that may have other pointers.
  Range scannedPartOf(const Block& block) const;
  // It is immortal, or its count does not tell.
  bool isUncounted(Node block) const { return states_[block].isUncounted != 0; }
  // How much of its count no listed reference explains.
  uint32_t unexplained(Node block) const { return states_[block].unexplained; }

  // Of a word that no model listed. Nothing if it is no reference.
  std::optional<Strength> judge(const Pointer& pointer, const EdgeRule& rule) const;

  void prefetch(Node block) const { prefetchLine(&states_[block]); }

 private:
  struct State {
    uint32_t unexplained : 21;
    uint32_t headerBytes : 6;
    uint32_t isContainer : 1;
    uint32_t isObject : 1;
    uint32_t isDescribed : 1;
    uint32_t isUncounted : 1;
  };

  void readChunk(size_t chunk, const BlockIndex& index, const ObjectModels& models,
                 LabelTable& labels);
  void subtractReferences(std::span<Edge> edges);

  ZeroedArray<State> states_;
  ZeroedArray<uint16_t> scannedBytes_;
  BlockEdges references_;
};

}  // namespace memwalk
