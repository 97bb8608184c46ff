#include "graph/retention/heap_graph.hpp"

#include <bit>
#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "graph/interior_pointers.hpp"
#include "graph/link_scanner.hpp"
#include "graph/retention/python_links.hpp"
#include "graph/types/recogniser.hpp"

namespace memwalk {
namespace {

[[noreturn]] void refuseVastGraph() {
  throw Error("the heap has too many blocks or pointers for a graph. Try heap --by type.");
}

// Tells the pointers that hold their blocks from the rest. One thread uses it.
class PointerJudge {
 public:
  PointerJudge(const Target& target, bool hasPython)
      : target_(target), hasPython_(hasPython), python_(*target.image) {}

  bool holds(const Pointer& pointer) {
    if (!hasPython_) return holdsItsBlock(pointer, target_);
    return !python_.isCollectorsLink(pointer.address) &&
           (holdsItsBlock(pointer, target_) || python_.leadsToContainer(pointer.address));
  }

 private:
  const Target& target_;
  bool hasPython_;
  PythonLinks python_;
};

// In the order of memory, a large part of the graph is read with few cache misses.
void sortIfMany(std::span<Node> nodes, size_t outOf) {
  constexpr size_t kFew = 4096;
  if (nodes.size() < std::max(kFew, outOf / 256)) return;
  std::vector<uint64_t> bits(outOf / 64 + 1);
  for (const Node node : nodes) bits[node / 64] |= uint64_t{1} << node % 64;
  auto next = nodes.begin();
  for (size_t word = 0; word < bits.size(); ++word) {
    for (uint64_t left = bits[word]; left != 0; left &= left - 1)
      *next++ = static_cast<Node>(word * 64 + std::countr_zero(left));
  }
}

}  // namespace

HeapGraph::HeapGraph(const Target& target, const Heap& heap, const Roots& roots)
    : blocks_(static_cast<Node>(heap.index.size())), roots_(nameRoots(target, heap, roots)) {
  roots_.push_back({NamedRoot::Kind::Other, "garbage"});
  roots_.push_back({NamedRoot::Kind::Other, "lost"});
  if (heap.index.size() + roots_.size() >= kInterior) refuseVastGraph();
  Progress::begin("following pointers");
  const bool hasPython = types::Runtimes(target).hasPython;
  readBlocks(target, heap.index, roots, hasPython);
  readRoots(target, heap.index, roots, hasPython);
  search(heap.index);
}

void HeapGraph::readBlocks(const Target& target, const BlockIndex& index, const Roots& roots,
                           bool hasPython) {
  constexpr size_t kShare = 64 * kKiB;
  edges_.firsts = ZeroedArray<uint32_t>(size_t{top()} + 2);
  std::vector<std::vector<Node>> shares((blocks_ + kShare - 1) / kShare);
  parallelFor(shares.size(), [&](size_t share) {
    std::vector<Node>& targets = shares[share];
    PointerJudge judge(target, hasPython);
    LinkScanner scanner(*target.image, index, [&](std::span<const Link> links) {
      for (const auto& [source, pointer] : links) {
        uint32_t& count = edges_.firsts[source + 1];
        // A container's end is a second pointer to the block of its beginning.
        if (pointer.block == source || (count != 0 && targets.back() == pointer.block)) continue;
        const Node edge = static_cast<Node>(pointer.block) | (judge.holds(pointer) ? 0 : kInterior);
        if (count != 0 && targets.back() == edge) continue;
        targets.push_back(edge);
        ++count;
      }
    });
    index.forEach(share * kShare, std::min<size_t>(blocks_, (share + 1) * kShare),
                  [&](const Block& block) {
                    if (!std::ranges::binary_search(roots.endedTls, block.number))
                      scanner.scan(block);
                  });
    scanner.finish();
    targets.shrink_to_fit();
  });

  uint64_t count = 0;
  for (const std::vector<Node>& targets : shares) count += targets.size();
  if (count > UINT32_MAX / 2) refuseVastGraph();
  const std::span<uint32_t> firsts = edges_.firsts.elements();
  std::inclusive_scan(firsts.begin(), firsts.end(), firsts.begin());
  edges_.targets = ZeroedArray<Node>(count);
  auto end = edges_.targets.elements().begin();
  for (std::vector<Node>& targets : shares) {
    end = std::copy(targets.begin(), targets.end(), end);
    targets = std::vector<Node>();
  }
}

void HeapGraph::readRoots(const Target& target, const BlockIndex& index, const Roots& roots,
                          bool hasPython) {
  rootEdges_.resize(roots_.size() + 1);
  PointerJudge judge(target, hasPython);
  LinkScanner scanner(*target.image, index, [&](std::span<const Link> links) {
    for (const auto& [source, pointer] : links) {
      const bool ofThread = roots_[source].hold() == Hold::Thread;
      if (ofThread && pointer.mayBeNextHeader(target.image->wordBytes())) continue;
      const bool holds = judge.holds(pointer) || (ofThread && pointer.span->traits.collected);
      rootEdges_[source].push_back(static_cast<Node>(pointer.block) | (holds ? 0 : kInterior));
    }
  });
  for (size_t position = 0; position < roots_.size(); ++position) {
    const NamedRoot& root = roots_[position];
    for (const BlockNumber block : root.blocks)
      rootEdges_[position].push_back(static_cast<Node>(block));
    for (const Range range : root.memory) scanner.scan(range, position);
    if (root.kind == NamedRoot::Kind::Registers) scanner.scan(Bytes(roots.registers), position);
    if (root.kind == NamedRoot::Kind::Kernel) scanner.scan(Bytes(roots.inKernel), position);
    rootEdges_.back().push_back(static_cast<Node>(blocks_ + position));
  }
  scanner.finish();
}

void HeapGraph::reach(Node node, Node parent, Hold hold) {
  if (isReached_[node]) return;
  isReached_[node] = true;
  holds_[node] = hold;
  parents_[node] = parent;
  order_[reached_++] = node;
}

// Goes on from the nodes that have been reached but not yet searched.
MEMWALK_HOT void HeapGraph::spread(Hold hold) {
  constexpr Node kAhead = 16;
  for (Node levelEnd = searched_; searched_ < reached_; ++searched_) {
    if (searched_ == levelEnd) {
      sortIfMany(order_.elements().subspan(searched_, reached_ - searched_), order_.size());
      levelEnd = reached_;
    }
    if (searched_ + 2 * kAhead < reached_) {
      prefetchLine(&edges_.firsts[order_[searched_ + 2 * kAhead]]);
      prefetchLine(edges_.targets.elements().data() + edges_.firsts[order_[searched_ + kAhead]]);
    }
    const Node node = order_[searched_];
    for (const Node edge : edgesOf(node)) {
      if ((edge & kInterior) == 0 || hold >= Hold::Interior) reach(edge & ~kInterior, node, hold);
    }
  }
}

void HeapGraph::search(const BlockIndex& index) {
  const size_t nodes = size_t{top()} + 1;
  holds_ = ZeroedArray<Hold>(nodes);
  parents_ = ZeroedArray<Node>(nodes);
  order_ = ZeroedArray<Node>(nodes);
  isReached_.resize(nodes);
  reach(top(), kNoNode, Hold::Global);
  searched_ = reached_;
  const Node firstOfNothing = top() - 2;
  for (const Hold hold : {Hold::Global, Hold::Thread}) {
    for (Node node = blocks_; node < firstOfNothing; ++node) {
      if (root(node).hold() == hold) reach(node, top(), hold);
    }
    spread(hold);
  }
  // In the order of their numbers, which is that of memory, and so the quickest.
  const std::vector<bool> surelyHeld = isReached_;
  for (Node node = top(); node-- > 0;) {
    if (!surelyHeld[node]) continue;
    for (const Node edge : edgesOf(node)) {
      if ((edge & kInterior) != 0) reach(edge & ~kInterior, node, Hold::Interior);
    }
  }
  spread(Hold::Interior);
  adoptUnreachable(index);
}

// First the blocks that nothing points at, and then one of each cycle that is left.
void HeapGraph::adoptUnreachable(const BlockIndex& index) {
  const Node garbage = top() - 2;
  const Node lost = top() - 1;
  std::vector<bool> isPointedAt(blocks_);
  for (Node node = 0; node < blocks_; ++node) {
    if (isReached_[node]) continue;
    for (const Node edge : edgesOf(node)) isPointedAt[edge & ~kInterior] = true;
  }
  for (const Node owner : {garbage, lost}) {
    reach(owner, top(), Hold::Unreachable);
    for (const bool ofCycle : {false, true}) {
      BlockIndex::Cursor cursor(index);
      for (Node node = 0; node < blocks_; ++node) {
        if (isReached_[node] || isPointedAt[node] != ofCycle ||
            (owner == garbage && !cursor.seek(node).traits.collected)) {
          continue;
        }
        searched_ = reached_;
        rootEdges_[owner - blocks_].push_back(node);
        reach(node, owner, Hold::Unreachable);
        spread(Hold::Unreachable);
      }
    }
  }
}

void HeapGraph::forEachSuccessor(Node node, const std::function<void(Node, bool)>& visit) const {
  for (const Node edge : edgesOf(node)) visit(edge & ~kInterior, isHolding(node, edge));
}

std::vector<Node> HeapGraph::pointersAt(Node node) const {
  std::vector<Node> sources;
  const auto isIt = [&](Node edge) { return (edge & ~kInterior) == node; };
  for (Node source = top() - 2; source-- > 0;) {
    const std::span<const Node> edges = edgesOf(source);
    if (std::any_of(edges.begin(), edges.end(), isIt)) sources.push_back(source);
  }
  return sources;
}

// It can retain only what was found by way of it. Of that, what is also held from outside escapes.
std::vector<Node> HeapGraph::retainedBy(Node node) const {
  std::vector<bool> isBelow(size_t{top()} + 1);
  std::vector<Node> below{node};
  isBelow[node] = true;
  for (size_t next = 0; next < below.size(); ++next) {
    for (const Node edge : edgesOf(below[next])) {
      const Node target = edge & ~kInterior;
      if (isBelow[target] || parents_[target] != below[next]) continue;
      isBelow[target] = true;
      below.push_back(target);
    }
  }
  std::vector<Node> escaped;
  const auto freeAllHeldBy = [&](Node source) {
    for (const Node edge : edgesOf(source)) {
      const Node target = edge & ~kInterior;
      if (!isBelow[target] || target == node || !isHolding(source, edge)) continue;
      isBelow[target] = false;
      escaped.push_back(target);
    }
  };
  for (Node source = 0; source < top() && below.size() > 1; ++source) {
    if (!isBelow[source]) freeAllHeldBy(source);
  }
  while (!escaped.empty()) {
    const Node source = escaped.back();
    escaped.pop_back();
    freeAllHeldBy(source);
  }
  std::erase_if(below, [&](Node each) { return !isBelow[each]; });
  return below;
}

Digraph HeapGraph::takeHoldingEdges() {
  parents_ = ZeroedArray<Node>();
  order_ = ZeroedArray<Node>();
  size_t most = edges_.targets.size();
  for (const std::vector<Node>& edges : rootEdges_) most += edges.size();
  if (most > UINT32_MAX) refuseVastGraph();
  Digraph holding{ZeroedArray<uint32_t>(size_t{top()} + 2), ZeroedArray<Node>(most)};
  uint32_t count = 0;
  for (Node node = 0; node <= top(); ++node) {
    for (const Node edge : edgesOf(node)) {
      if (isHolding(node, edge)) holding.targets[count++] = edge & ~kInterior;
    }
    holding.firsts[node + 1] = count;
  }
  edges_ = Digraph();
  return holding;
}

}  // namespace memwalk
