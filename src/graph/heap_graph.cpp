#include "graph/heap_graph.hpp"

#include "base/progress.hpp"
#include "graph/native_memory.hpp"
#include "graph/owner_roots.hpp"
#include "graph/unreferenced_objects.hpp"

namespace memwalk {
namespace {

constexpr uint64_t kMostNodes = uint64_t{1} << 31;

// A pointer in a module's data keeps a block as surely as a language's global does.
Hold sureness(Hold hold) {
  return hold == Hold::TypedThread ? Hold::Thread : std::max(hold, Hold::Global);
}

MEMWALK_HOT void tallyBranches(const BlockIndex& index, const ZeroedArray<NodeState>& states,
                               PathTree& paths) {
  index.forEach(0, index.size(), [&](const Block& block) {
    paths[states[block.number].branch].own.add(block.bytes);
  });
}

TypedPointers takePointers(const ObjectModels& models) {
  std::optional<TypedPointers> all;
  for (const auto& model : models) {
    std::optional<TypedPointers> pointers = model->takePointers();
    if (!all) {
      all = std::move(pointers);
    } else if (pointers) {
      all->add(std::move(*pointers));
    }
  }
  return all ? std::move(*all) : TypedPointers();
}

}  // namespace

HeapGraph::HeapGraph(const Sources& sources) : labels_(sources.labels) {
  if (sources.index.size() >= kMostNodes) refuseVastGraph();
  CountedObjects objects(sources.index, sources.models, labels_);
  Progress::begin("following pointers");
  const EdgeReader reader(sources.index, sources.rule, sources.types, objects);
  TypedEdges typed(takePointers(sources.models), !objects.empty());
  edges_ = reader.readBlocks(objects.references(), typed, sources.roots.endedTls);
  objects.references() = BlockEdges();
  roots_ = nameRoots(sources.roots, sources.models, typed, reader, sources.symbolizer);
  addOwnerRoots(sources.roots, roots_);
  Progress::begin("finding what holds each block");
  search(sources, objects, typed, reader.image().wordBytes());
}

void HeapGraph::search(const Sources& sources, const CountedObjects& objects,
                       const TypedEdges& typed, unsigned wordBytes) {
  const auto addRoot = [&](const char* name, Hold hold) {
    roots_.push_back({{Step::Kind::Other, name}, hold});
    return roots_.size() - 1;
  };
  const size_t possible = addRoot("possibly lost", Hold::Possible);
  const size_t unknown = addRoot("no known reference", Hold::Unknown);
  const size_t lost = addRoot("lost", Hold::Lost);
  const size_t garbage = addRoot("garbage", Hold::Garbage);
  HolderSearch search(edges_, roots_, sources.types, labels_, objects, sources.leaks, wordBytes);
  const auto adopt = [&](size_t root, Node block) {
    if (search.mayHave(block, roots_[root].hold)) search.adopt(root, block);
  };
  const auto adoptLeaks = [&](size_t root, auto isWanted) {
    for (const Leak& leak : sources.leaks) {
      if (isWanted(leak)) adopt(root, static_cast<Node>(leak.block));
    }
    search.spread();
  };

  for (const Hold hold : {Hold::TypedGlobal, Hold::TypedThread, Hold::ByObject, Hold::Global,
                          Hold::Thread, Hold::Incidental, Hold::Intentional, Hold::Possible}) {
    // An untyped word of a C struct is no surer than one of another module's data.
    if (hold != Hold::ByObject || !objects.empty()) search.advanceTo(hold);
  }
  // A container that nothing points to may be waiting for its collector. Its count will tell.
  const auto isPossible = [&](const Leak& leak) {
    return leak.kind == LeakKind::Possible &&
           (objects.empty() || !objects.isContainer(static_cast<Node>(leak.block)));
  };
  adoptLeaks(possible, [&](const Leak& leak) { return leak.isHead && isPossible(leak); });
  adoptLeaks(possible, isPossible);

  search.advanceTo(Hold::Unknown);
  UnreferencedObjects unreferenced;
  if (objects.empty()) {
    for (Node block = 0; block < blocks(); ++block) adopt(unknown, block);
  } else {
    unreferenced = findUnreferencedObjects(search, edges_, objects, sources.types, sources.index,
                                           sources.roots.unseen.count());
    for (const Node block : unreferenced.unjudged) search.adopt(unknown, block);
  }
  search.spread();

  search.advanceTo(Hold::Lost);
  for (const Node block : unreferenced.leaked) adopt(lost, block);
  adoptLeaks(lost, [&](const Leak& leak) {
    return leak.kind == LeakKind::Definite &&
           (objects.empty() || !unreferenced.isBelowObject[leak.block]);
  });

  search.advanceTo(Hold::Garbage);
  const auto adoptGarbage = [&](Node block) {
    adopt(garbage, block);
    search.spread();
  };
  std::ranges::for_each(unreferenced.garbage, adoptGarbage);
  for (const Leak& leak : sources.leaks) {
    if (leak.kind == LeakKind::Garbage) adoptGarbage(static_cast<Node>(leak.block));
  }

  // What the scan found lost, and no edge leads to.
  search.advanceTo(Hold::Lost);
  adoptLeaks(lost, [](const Leak& /*leak*/) { return true; });

  PathTree& paths = search.paths();
  states_ = std::move(search).takeStates();
  if (!objects.empty())
    giveNativeMemoryToNearest({edges_, roots_, states_, paths, objects, sources.types});
  tallyBranches(sources.index, states_, paths);
  for (const auto [block, count] : typed.arrays())
    paths.countArray(states_[block].branch, sources.types.numberOf(block), count);
  tree_ = paths.merge(roots_, blocks());
  nestOwners(sources.roots, labels_, tree_.holders);
  if (!objects.empty()) correctLeaks(sources.leaks, roots_[lost], objects);
}

void HeapGraph::correctLeaks(std::span<const Leak> scanned, const NamedRoot& lost,
                             const CountedObjects& objects) {
  std::vector<bool> isHead(blocks());
  for (const Edge& edge : lost.edges) isHead[edge.target] = true;
  for (Node block = 0; block < blocks(); ++block) {
    const bool wasScanned = !scanned.empty() && scanned.front().block == block;
    const Hold hold = holdOn(block);
    if (hold == Hold::Lost) {
      const bool hasLeakedReference =
          isHead[block] && objects.isObject(block) && objects.unexplained(block) != 0;
      correctedLeaks_.push_back({.block = block,
                                 .kind = isHead[block] ? LeakKind::Definite : LeakKind::Indirect,
                                 .isHead = isHead[block],
                                 .hasLeakedReference = hasLeakedReference});
    } else if (hold == Hold::Garbage) {
      correctedLeaks_.push_back({block, LeakKind::Garbage});
    } else if (wasScanned && (hold == Hold::Intentional || hold == Hold::Possible)) {
      correctedLeaks_.push_back(scanned.front());
    }
    scanned = scanned.subspan(wasScanned ? 1 : 0);
  }
}

bool HeapGraph::isHolding(Node source, const Edge& edge) const {
  return edge.isChosen != 0 || std::max(sureness(holdOn(source)), holdThrough(edge.strength())) <=
                                   sureness(holdOn(edge.target));
}

std::span<const TypeShare> HeapGraph::sharesOf(HolderNumber holder) const {
  return {std::ranges::lower_bound(tree_.shares, holder, {}, &TypeShare::holder),
          std::ranges::upper_bound(tree_.shares, holder, {}, &TypeShare::holder)};
}

Path HeapGraph::pathOf(HolderNumber holder) const {
  Path path;
  for (; holder != kNoHolder; holder = holders()[holder].parent) {
    const Holder& each = holders()[holder];
    if (each.isRecursive && !each.isOfElements()) path.steps.push_back({Step::Kind::Element});
    if (each.parent == kNoHolder) {
      path.steps.push_back(root(each.root).name);
    } else if (std::optional<Step> step = labels_.stepOf(each.label)) {
      path.steps.push_back(std::move(*step));
    }
  }
  std::ranges::reverse(path.steps);
  return path;
}

Path HeapGraph::pathToStartOf(HolderNumber holder) const {
  Path path = pathOf(holder);
  if (holders()[holder].isRecursive && !holders()[holder].isOfElements()) path.steps.pop_back();
  return path;
}

}  // namespace memwalk
