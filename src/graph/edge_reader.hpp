#pragma once

#include "graph/block_types.hpp"
#include "graph/counted_objects.hpp"
#include "graph/link_scanner.hpp"
#include "graph/typed_edges.hpp"

namespace memwalk {

// Turns the pointers that a scan finds into edges. Any thread may use it.
class EdgeReader {
 public:
  EdgeReader(const BlockIndex& index, const EdgeRule& rule, const BlockTypes& types,
             const CountedObjects& objects)
      : index_(index), rule_(rule), types_(types), objects_(objects) {}

  const BlockIndex& index() const { return index_; }
  const Image& image() const { return *rule_.target().image; }
  const BlockTypes& types() const { return types_; }
  const CountedObjects& objects() const { return objects_; }

  // Each block's `references`, which it uses up, and then the other pointers in it. The blocks in
  // `unscanned`, which is ascending, have none.
  BlockEdges readBlocks(BlockEdges& references, TypedEdges& typed,
                        std::span<const BlockNumber> unscanned) const;

  // Labelled with its offset. Nothing if the word is no reference.
  std::optional<Edge> edgeOf(const Link& link) const;
  std::optional<Edge> edgeOf(const Link& link, const Root& root) const;

  // Of the edges of one source, in the order of their offsets, relabels those that look like the
  // elements of an array: a run that leads to blocks of one type.
  void findElements(std::span<Edge> edges) const;

 private:
  // For the edges of one block that no declaration has named.
  void labelRest(std::span<Edge> edges, const Type& type, const TypedEdges& typed) const;
  std::vector<Edge> scanChunk(size_t chunk, std::span<const BlockNumber> unscanned,
                              BlockEdges& counts) const;

  const BlockIndex& index_;
  const EdgeRule& rule_;
  const BlockTypes& types_;
  const CountedObjects& objects_;
};

}  // namespace memwalk
