#pragma once

#include "graph/heap_graph.hpp"

namespace memwalk {

// A part of the heap that a person would name as one thing: usually the elements of a container,
// with all that they hold.
struct HolderRow {
  // kNoHolder for a row that sums the small holders of `family`, or those of no family.
  HolderNumber head = kNoHolder;
  // Whose path and type the row shows: the elements of `head`, if it has many, and else `head`.
  HolderNumber shown = kNoHolder;
  std::string_view family;
  Tally tally;  // less the rows that lie below it
  bool hasMany = false;
  bool isInsideMany = false;  // it lies below a row that has many
  // The bytes that would stay alive if its holder let go. Unset for a sum of holders.
  std::optional<uint64_t> sharedBytes;
};

inline constexpr size_t kMostHolderRows = 24;

// Rows that do not overlap and add up to the heap, the largest first. Only the sums come on top of
// kMostHolderRows.
std::vector<HolderRow> chooseHolderRows(const HeapGraph& graph);

// Sets `sharedBytes`.
void measureSharing(const HeapGraph& graph, const BlockIndex& index, std::span<HolderRow> rows);

// For comparing one moment with another: for each holder, the one under which it is counted. That
// is the first container on its path with many elements, or else the last with any. Unlike a row,
// it does not depend on how large the rest of the heap is.
std::vector<HolderNumber> groupHolders(const HeapGraph& graph);

}  // namespace memwalk
