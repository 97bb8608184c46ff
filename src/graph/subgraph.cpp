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
    std::ranges::fill(entries_.elements().subspan(first, count), kNoTargets);

    BlockNumber source = blocks[first];
    std::vector<Member> targets;
    LinkScanner scanner(*rule.target().image, index, [&](std::span<const Link> links) {
      for (const Link& link : links) {
        const BlockNumber target = link.pointer.block;
        if (target == link.source || !positions.has(target) || rule.isStale(link.pointer)) continue;
        if (link.source != source) {
          setTargets(positions.of(std::exchange(source, link.source)), targets);
          targets.clear();
        }
        const Member member = positions.of(target);
        if (targets.empty() || targets.back() != member) targets.push_back(member);
      }
    });
    index.forEach(blocks.subspan(first, count), [&](const Block& block) { scanner.scan(block); });
    scanner.finish();
    setTargets(positions.of(source), targets);
  });
}

void Subgraph::setTargets(Member source, std::span<const Member> targets) {
  if (targets.size() <= 1) {
    entries_[source] = targets.empty() ? kNoTargets : targets.front();
    return;
  }
  std::vector<Member>& list = lists_[source / kChunkMembers];
  if (list.size() >= kNoTargets - kListed) refuseVastSubgraph();
  entries_[source] = kListed + static_cast<uint32_t>(list.size());
  list.insert(list.end(), targets.begin(), targets.end());
  list.push_back(kNoTargets);
}

}  // namespace memwalk
