#include "graph/subgraph.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "graph/link_scanner.hpp"

namespace memwalk {
namespace {

// Gives a block's position in an ascending list, at one cache miss.
class BlockPositions {
 public:
  BlockPositions(std::span<const BlockNumber> blocks, BlockNumber outOf)
      : words_(outOf / 64 + 1, Use::Sparse) {
    for (size_t position = 0; position < blocks.size(); ++position) {
      Word& word = words_[blocks[position] / 64];
      if (word.present == 0) word.firstPosition = position;
      word.present |= bitOf(blocks[position]);
    }
  }

  void prefetch(BlockNumber block) const { prefetchLine(&words_[block / 64]); }
  bool has(BlockNumber block) const { return (words_[block / 64].present & bitOf(block)) != 0; }
  Subgraph::Member of(BlockNumber block) const {
    const Word& word = words_[block / 64];
    return static_cast<Subgraph::Member>(word.firstPosition +
                                         std::popcount(word.present & (bitOf(block) - 1)));
  }

 private:
  struct Word {
    uint64_t present;
    uint64_t firstPosition;
  };

  static uint64_t bitOf(BlockNumber block) { return uint64_t{1} << block % 64; }

  ZeroedArray<Word> words_;
};

struct MemberEdge {
  Subgraph::Member source;
  Subgraph::Member target;

  bool operator==(const MemberEdge&) const = default;
};

MEMWALK_HOT void appendEdges(std::span<const Link> links, const BlockPositions& positions,
                             const EdgeRule& rule, std::vector<MemberEdge>& edges) {
  for (const Link& link : links) positions.prefetch(link.pointer.block);
  for (const Link& link : links) {
    const BlockNumber target = link.pointer.block;
    if (target == link.source || !positions.has(target) || rule.isStale(link.pointer)) continue;
    const MemberEdge edge{positions.of(link.source), positions.of(target)};
    if (edges.empty() || edges.back() != edge) edges.push_back(edge);
  }
}

[[noreturn]] void refuseVastSubgraph() {
  throw Error("the heap has too many lost blocks or pointers to group them. Try heap --by type.");
}

}  // namespace

Subgraph::Subgraph(const BlockIndex& index, const EdgeRule& rule,
                   std::span<const BlockNumber> blocks)
    : entries_(blocks.size()), lists_((blocks.size() + kChunkMembers - 1) / kChunkMembers) {
  if (blocks.size() >= kListed) refuseVastSubgraph();
  const BlockPositions positions(blocks, index.size());
  parallelFor(lists_.size(), [&](size_t chunk) {
    const size_t first = chunk * kChunkMembers;
    const size_t count = std::min(kChunkMembers, blocks.size() - first);
    std::vector<MemberEdge> edges;
    LinkScanner scanner(*rule.target().image, index, [&](std::span<const Link> links) {
      appendEdges(links, positions, rule, edges);
    });
    index.forEach(blocks.subspan(first, count), [&](const Block& block) { scanner.scan(block); });
    scanner.finish();

    std::vector<Member> targets;
    auto edge = edges.begin();
    for (auto source = static_cast<Member>(first); source < first + count; ++source) {
      for (targets.clear(); edge != edges.end() && edge->source == source; ++edge)
        targets.push_back(edge->target);
      setTargets(source, targets);
    }
  });
  findMembersAhead();
}

void Subgraph::setTargets(Member source, std::span<const Member> targets) {
  if (targets.size() <= 1) {
    entries_[source].targets = targets.empty() ? kNoTargets : targets.front();
    return;
  }
  std::vector<Member>& list = lists_[source / kChunkMembers];
  if (list.size() >= kNoTargets - kListed) refuseVastSubgraph();
  entries_[source].targets = kListed + static_cast<uint32_t>(list.size());
  list.insert(list.end(), targets.begin(), targets.end());
  list.push_back(kNoTargets);
}

// Each pass doubles the distance. Unlike the steps along a list, the loads of a pass do not depend
// on each other, so their cache misses overlap.
void Subgraph::findMembersAhead() {
  constexpr size_t kFitInCache = 128 * kKiB;
  constexpr int kDoublings = 3;
  const size_t count = entries_.size();
  if (count <= kFitInCache) return;
  ZeroedArray<Member> near(count);
  ZeroedArray<Member> far(count);
  for (Member member = 0; member < count; ++member)
    near[member] = entries_[member].targets < kListed ? entries_[member].targets : member;
  for (int pass = 0; pass < kDoublings; ++pass) {
    parallelForParts(count, [&](size_t first, size_t end) {
      for (size_t member = first; member < end; ++member) far[member] = near[near[member]];
    });
    std::swap(near, far);
  }
  for (Member member = 0; member < count; ++member) entries_[member].ahead = near[member];
}

}  // namespace memwalk
