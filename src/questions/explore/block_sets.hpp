#pragma once

#include <stop_token>

#include "graph/heap_graph.hpp"
#include "questions/leaks/leaks_question.hpp"

// The blocks behind a row of a report. Each function makes a pass over many blocks, and throws
// Error soon after a stop is requested.
namespace memwalk {

using BlockSet = std::vector<Node>;  // ascending

// For the body of a loop over blocks.
void throwIfStopped(const std::stop_token& stop);

// Those of `blocks` that have that holder or that type. With no `blocks`, those of the whole heap.
BlockSet blocksOfHolder(const HeapGraph& graph, HolderNumber holder, const BlockSet* blocks,
                        const std::stop_token& stop);
BlockSet blocksOfType(const BlockIndex& index, const BlockTypes& types, TypeNumber type,
                      const BlockSet* blocks, const std::stop_token& stop);

BlockSet blocksStartingIn(const BlockIndex& index, Range range, const std::stop_token& stop);
// `by` is one of groupingNames().
BlockSet blocksOfGroup(const Analysis& analysis, std::string_view by, const std::string& key,
                       const std::stop_token& stop);
// `group` is from the answer to `question`, which goes by type and has no suppressions.
BlockSet blocksOfLeak(const Analysis& analysis, const LeaksQuestion& question,
                      const LeakGroup& group, const std::stop_token& stop);

// The blocks of a set that have one holder, or one type.
struct BlockShare : Tally {
  uint32_t number = 0;  // of the holder or the type
};
std::vector<BlockShare> splitByHolder(const Analysis& analysis, const BlockSet& blocks,
                                      const std::stop_token& stop);
std::vector<BlockShare> splitByType(const BlockIndex& index, const BlockTypes& types,
                                    const BlockSet* blocks, const std::stop_token& stop);

}  // namespace memwalk
