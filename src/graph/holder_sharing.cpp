#include <bit>
#include <set>

#include "graph/holder_rows.hpp"

namespace memwalk {
namespace {

// A block escapes a row if it can be reached other than through that row's holder. Rows lie inside
// one another, so a block has a bit for each of the rows around it, from the outermost.
class EscapeSearch {
 public:
  EscapeSearch(const HeapGraph& graph, std::span<const HolderRow> rows)
      : graph_(graph),
        holders_(graph.holders()),
        rowsAround_(holders_.size()),
        rowsEntered_(holders_.size()),
        escapes_(graph.blocks(), Use::Sparse) {
    static_assert(kMostHolderRows < 32);
    for (uint32_t bit = 1; const HolderRow& row : rows) {
      if (!hasOneHolder(row)) continue;
      rowsAround_[row.shown] |= bit;
      // The pointers of an embedded holder are in the blocks of one further up.
      for (HolderNumber above = holders_[row.shown].parent; above != kNoHolder;
           above = holders_[above].isEmbedded ? holders_[above].parent : kNoHolder)
        rowsEntered_[above] |= bit;
      if (const NamedRoot& root = graph.root(holders_[row.shown].root);
          holders_[row.shown].parent == kNoHolder && root.hold <= Hold::TypedThread &&
          root.memory.empty())
        for (const Edge& edge : root.edges) variableValues_.insert(edge.target);
      if (holders_[row.shown].isRecursive) admitOtherEnds(row.shown, bit);
      bit <<= 1;
    }
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      if (holders_[number].parent != kNoHolder)
        rowsAround_[number] |= rowsAround_[holders_[number].parent];
    }
  }

  // An owner frees its blocks whatever else points at them, so it shares none. Nor do tasks.
  bool hasOneHolder(const HolderRow& row) const {
    if (row.head == kNoHolder) return false;
    const Holder& head = holders_[row.head];
    const NamedRoot& root = graph_.root(head.root);
    const bool isOfTasks = head.parent == kNoHolder && root.name.kind == Step::Kind::Tasks;
    return !head.isOwner && !isOfTasks && root.hold < Hold::Lost;
  }

  MEMWALK_HOT void run() {
    // A chosen edge enters a row only from its holder. The states of the others' targets are
    // loaded a batch ahead.
    std::array<std::pair<Node, const Edge*>, 256> batch{};
    size_t count = 0;
    const auto flush = [&] {
      for (const auto& [source, edge] : std::span(batch).first(std::exchange(count, 0)))
        follow(source, *edge);
    };
    for (Node source = 0; source < graph_.nodes(); ++source) {
      for (const Edge& edge : graph_.edgesOf(source)) {
        if (edge.isChosen != 0) continue;
        graph_.prefetch(edge.target);
        batch[count++] = {source, &edge};
        if (count == batch.size()) flush();
      }
    }
    flush();
    // In waves, so that the cache misses of one wave overlap.
    for (std::vector<Node> wave; !pending_.empty(); wave.clear()) {
      wave.swap(pending_);
      for (const Node source : wave) {
        for (const Edge& edge : graph_.edgesOf(source)) follow(source, edge);
      }
    }
  }

  // Whether `block` escapes the innermost row around it.
  bool escapes(Node block) const {
    return escapes_[block] != 0 &&
           (escapes_[block] >> (levels(rowsAround_[graph_.holderOf(block)]) - 1) & 1) != 0;
  }

 private:
  static unsigned levels(uint32_t rows) { return std::min(std::popcount(rows), 8); }
  static unsigned outermost(uint32_t rows) { return (1U << levels(rows)) - 1; }

  // The last few nodes of a doubly linked list have their paths through its tail, and are no second
  // holder of the rest.
  void admitOtherEnds(HolderNumber list, uint32_t rowBit) {
    constexpr uint64_t kMostAtEnd = 2;
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      const Holder& other = holders_[number];
      if (other.root == holders_[list].root && other.type == holders_[list].type &&
          other.objects <= kMostAtEnd)
        rowsEntered_[number] |= rowBit;
    }
  }

  void follow(Node source, const Edge& edge) {
    const HolderNumber from = graph_.holderOf(source);
    const uint32_t around = rowsAround_[graph_.holderOf(edge.target)];
    const unsigned inherited =
        graph_.isBlock(source) ? escapes_[source] & outermost(around & rowsAround_[from]) : 0;
    const unsigned entered =
        outermost(around) & ~outermost(around & (rowsAround_[from] | rowsEntered_[from]));
    if ((inherited | entered) == 0 || ((inherited | entered) & ~escapes_[edge.target]) == 0 ||
        !graph_.isHolding(source, edge) || variableValues_.contains(edge.target))
      return;
    escapes_[edge.target] |= static_cast<uint8_t>(inherited | entered);
    pending_.push_back(edge.target);
  }

  const HeapGraph& graph_;
  std::span<const Holder> holders_;
  std::vector<uint32_t> rowsAround_;   // these two by holder, with a bit for each row
  std::vector<uint32_t> rowsEntered_;  // those that its own edges are the way into
  std::set<Node> variableValues_;  // their modules and frames point at them, as the variables do
  ZeroedArray<uint8_t> escapes_;
  std::vector<Node> pending_;
};

}  // namespace

void measureSharing(const HeapGraph& graph, const BlockIndex& index, std::span<HolderRow> rows) {
  EscapeSearch search(graph, rows);
  search.run();

  const std::span<const Holder> holders = graph.holders();
  std::vector<HolderRow*> rowOf(holders.size());
  for (HolderRow& row : rows) {
    if (!search.hasOneHolder(row)) continue;
    row.sharedBytes = 0;
    rowOf[row.head] = &row;
  }
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    if (rowOf[number] == nullptr && holders[number].parent != kNoHolder)
      rowOf[number] = rowOf[holders[number].parent];
  }
  BlockIndex::Cursor cursor(index);
  for (Node block = 0; block < graph.blocks(); ++block) {
    if (!search.escapes(block)) continue;
    if (HolderRow* row = rowOf[graph.holderOf(block)])
      *row->sharedBytes += cursor.seek(block).bytes;
  }
}

}  // namespace memwalk
