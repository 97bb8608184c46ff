#pragma once

#include "base/tally.hpp"
#include "graph/edges.hpp"
#include "heap/type.hpp"

namespace memwalk {

using HolderNumber = uint32_t;
inline constexpr HolderNumber kNoHolder = UINT32_MAX;

// Those of a holder's own blocks that one type accounts for: its objects, with their parts.
struct TypeShare {
  HolderNumber holder;
  TypeNumber type;
  uint64_t objects = 0;
  Tally tally;
};

// The blocks that have one path. All elements of a container share a path, and so do all nodes of a
// list or a tree, so a million blocks make a handful of holders. They form a tree under each root.
struct Holder {
  HolderNumber parent = kNoHolder;  // it comes before its children
  Node root = kNoNode;
  Label label;               // the step from the parent
  TypeNumber type = 0;       // the one that holds the most
  bool isRecursive = false;  // most of its objects are reached through others of them
  bool isEmbedded = false;   // its objects are members of its parent's, and have no blocks
  bool isOwner = false;      // it is a BlockOwner, and its objects are the contexts or pools
  uint64_t objects = 0;      // its blocks, less those that are parts of others
  uint64_t objectsOfType = 0;
  Node example = kNoNode;  // one of those, or a block that an embedded one leads to
  Tally own;
  Tally total;  // with all below it

  bool isMixed() const { return objectsOfType < objects; }
  bool isOfElements() const { return label == Label::element() || label == Label::key(); }
};

}  // namespace memwalk
