#pragma once

#include "languages/dwarf/container.hpp"

namespace memwalk::dwarf {

// How one library's container is linked. All figures are in words.
struct Linking {
  unsigned words;                 // of the container
  std::vector<unsigned> entries;  // its pointers to nodes; the first leads to them all
  std::optional<unsigned> size;
  std::vector<unsigned> links;  // in a node: those that lead on
  unsigned headerWords;         // of a node
  bool hasBuckets = false;      // their pointer is first, and their number second
  unsigned spareWords = 0;      // a node may end with its hash
};

// A list, tree or hash table that has one element in each node.
std::unique_ptr<Container> makeNodeContainer(Linking linking, Elements nodes, const Layout* buckets,
                                             unsigned wordBytes);

}  // namespace memwalk::dwarf
