#include "questions/explore/block_sets.hpp"

#include "analysis/groupings.hpp"
#include "analysis/stack_groups.hpp"
#include "base/error.hpp"
#include "questions/leaks/leak_list.hpp"

namespace memwalk {
namespace {

// Visits `blocks`, or the whole heap if that is null.
void visitBlocks(const BlockIndex& index, const BlockSet* blocks, const std::stop_token& stop,
                 auto visit) {
  if (blocks == nullptr) {
    return index.forEach(0, index.size(), [&](const Block& block) {
      if (block.number % BlockEdges::kChunkBlocks == 0) throwIfStopped(stop);
      visit(block);
    });
  }
  BlockIndex::Cursor cursor(index);
  for (const Node node : *blocks) {
    throwIfStopped(stop);
    visit(cursor.seek(node));
  }
}

BlockSet selectByNumber(Node all, const BlockSet* blocks, const std::stop_token& stop,
                        auto isWanted) {
  BlockSet selected;
  for (size_t i = 0, count = blocks != nullptr ? blocks->size() : all; i < count; ++i) {
    if (i % BlockEdges::kChunkBlocks == 0) throwIfStopped(stop);
    const Node node = blocks != nullptr ? (*blocks)[i] : static_cast<Node>(i);
    if (isWanted(node)) selected.push_back(node);
  }
  return selected;
}

BlockSet selectFromHeap(const BlockIndex& index, const std::stop_token& stop, auto isWanted) {
  BlockSet selected;
  visitBlocks(index, nullptr, stop, [&](const Block& block) {
    if (isWanted(block)) selected.push_back(static_cast<Node>(block.number));
  });
  return selected;
}

std::vector<BlockShare> splitBlocks(const BlockIndex& index, const BlockSet* blocks, size_t numbers,
                                    const std::stop_token& stop, auto numberOf) {
  std::vector<BlockShare> shares(numbers);
  for (uint32_t number = 0; number < numbers; ++number) shares[number].number = number;
  visitBlocks(index, blocks, stop, [&](const Block& block) {
    shares[numberOf(static_cast<Node>(block.number))].add(block.bytes);
  });
  std::erase_if(shares, [](const BlockShare& share) { return share.blocks == 0; });
  return shares;
}

}  // namespace

void throwIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error("cancelled.");
}

BlockSet blocksOfHolder(const HeapGraph& graph, HolderNumber holder, const BlockSet* blocks,
                        const std::stop_token& stop) {
  return selectByNumber(graph.blocks(), blocks, stop,
                        [&](Node node) { return graph.holderOf(node) == holder; });
}

BlockSet blocksOfType(const BlockIndex& index, const BlockTypes& types, TypeNumber type,
                      const BlockSet* blocks, const std::stop_token& stop) {
  return selectByNumber(static_cast<Node>(index.size()), blocks, stop,
                        [&](Node node) { return types.numberOf(node) == type; });
}

BlockSet blocksStartingIn(const BlockIndex& index, Range range, const std::stop_token& stop) {
  return selectFromHeap(index, stop,
                        [&](const Block& block) { return range.contains(block.range.start); });
}

BlockSet blocksOfGroup(const Analysis& analysis, std::string_view by, const std::string& key,
                       const std::stop_token& stop) {
  const Grouping grouping = groupBlocks(analysis, by);
  return selectFromHeap(analysis.heap().index, stop,
                        [&](const Block& block) { return grouping.keyOf(block) == key; });
}

BlockSet blocksOfLeak(const Analysis& analysis, const LeaksQuestion& question,
                      const LeakGroup& group, const std::stop_token& stop) {
  const LeakList list(analysis, question);
  const bool goesByStack = !isSampled(analysis);
  const auto keyOf = [&](LeakKind kind, const Block& block) {
    const auto allocation = goesByStack ? list.allocationOf(block) : std::nullopt;
    return std::tuple(kind, allocation ? int64_t{allocation->stack} : -1, list.typeOf(block),
                      list.poolOf(block));
  };
  const Block example = analysis.heap().index.find(group.example).value();
  const auto wanted = keyOf(analysis.reachability().kindOf(example.number), example);
  BlockSet selected;
  list.forEach([&](size_t /*position*/, const Leak& leak, const Block& block) {
    throwIfStopped(stop);
    if (keyOf(leak.kind, block) == wanted) selected.push_back(static_cast<Node>(block.number));
  });
  return selected;
}

std::vector<BlockShare> splitByHolder(const Analysis& analysis, const BlockSet& blocks,
                                      const std::stop_token& stop) {
  const HeapGraph& graph = analysis.graph();
  return splitBlocks(analysis.heap().index, &blocks, graph.holders().size(), stop,
                     [&](Node node) { return graph.holderOf(node); });
}

std::vector<BlockShare> splitByType(const BlockIndex& index, const BlockTypes& types,
                                    const BlockSet* blocks, const std::stop_token& stop) {
  return splitBlocks(index, blocks, types.types().size(), stop,
                     [&](Node node) { return types.numberOf(node); });
}

}  // namespace memwalk
