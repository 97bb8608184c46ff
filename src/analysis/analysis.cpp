#include "analysis/analysis.hpp"

#include "allocators/glib_slices.hpp"
#include "allocators/walk_heap.hpp"
#include "analysis/inherited_blocks.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "debuginfo/symbolizer.hpp"
#include "debuginfo/unwinder.hpp"
#include "graph/heap_graph.hpp"
#include "graph/missing_roots.hpp"
#include "graph/roots.hpp"
#include "heap/owner_model.hpp"
#include "languages/registry.hpp"
#include "recording/recorded_stacks.hpp"
#include "space/ownership.hpp"
#include "space/residency.hpp"
#include "space/runtime_heaps.hpp"
#include "target/annotations.hpp"
#include "target/live/memory_budget.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {

struct Analysis::Facts {
  std::optional<Program> program;
  std::optional<Symbolizer> symbolizer;
  std::optional<Unwinder> unwinder;
  std::optional<Annotations> annotations;
  std::optional<Heap> heap;
  std::optional<Heap> heapWithFreeBlocks;
  std::optional<Roots> roots;
  HeapNames names;
  std::optional<ObjectModels> models;
  std::optional<BlockTypes> types;
  std::optional<Reachability> reachability;  // the scan's, until `isReachabilityFinal`
  bool isReachabilityFinal = false;
  std::optional<HeapGraph> graph;
  std::optional<std::string> whyNoGraph;
  std::optional<Residency> residency;
  std::optional<Ownership> ownership;
};

Analysis::Analysis(std::shared_ptr<const Target> target, WalkOptions walk, std::optional<Heap> heap)
    : target_(std::move(target)),
      walk_(std::move(walk)),
      facts_(new Facts{.heap = std::move(heap)}) {}

Analysis::Analysis(Target target, WalkOptions walk, std::optional<Heap> heap)
    : Analysis(std::make_shared<Target>(std::move(target)), std::move(walk), std::move(heap)) {}

Analysis::~Analysis() = default;

const RecordedStacks* Analysis::recorded() const {
  return dynamic_cast<const RecordedStacks*>(stacks());
}

bool Analysis::hasLostStacks() const {
  return stacks() == nullptr && findRecorderAnchor(target(), target().image.value());
}

const Program& Analysis::program() const {
  if (!facts_->program) facts_->program.emplace(target(), target().image.value());
  return *facts_->program;
}

Symbolizer& Analysis::symbolizer() const {
  if (!facts_->symbolizer) facts_->symbolizer.emplace(program());
  return *facts_->symbolizer;
}

Unwinder& Analysis::unwinder() const {
  if (!facts_->unwinder) facts_->unwinder.emplace(program());
  return *facts_->unwinder;
}

const Annotations& Analysis::annotations() const {
  if (!facts_->annotations) facts_->annotations = readAnnotations(target());
  return *facts_->annotations;
}

const Heap& Analysis::heap() const {
  if (!facts_->heap) facts_->heap = isRecording() ? Heap() : walkHeap(program(), walk_);
  return *facts_->heap;
}

const Roots& Analysis::roots() const {
  if (!facts_->roots) {
    std::vector<RuntimeHeap> runtimeHeaps;
    for (const Runtime runtime : heap().runtimes)
      runtimeHeaps.push_back({runtime, findRuntimeHeap(runtime, program())});
    facts_->roots = findRoots(program(), heap(), unwinder(), annotations(), runtimeHeaps);
  }
  return *facts_->roots;
}

const Heap& Analysis::heapWithFreeBlocks() const {
  if (walk_.listFreeBlocks) return heap();
  if (!facts_->heapWithFreeBlocks)
    facts_->heapWithFreeBlocks = walkHeap(program(), {true, walk_.plugins});
  return *facts_->heapWithFreeBlocks;
}

const ObjectModels& Analysis::models() const {
  if (facts_->models) return *facts_->models;
  const auto findDoubted = [this] {
    std::vector<DoubtedBlock> blocks;
    for (const Leak& leak : scan().leaks) {
      if (leak.kind <= LeakKind::Possible)
        blocks.push_back({leak.block, leak.kind == LeakKind::Definite});
    }
    return blocks;
  };
  facts_->models.emplace(findObjectModels({program(), heap().index, symbolizer(), unwinder(),
                                           facts_->names, hints_.get(), findDoubted}));
  addOwnerModel(heap(), *facts_->models);
  return *facts_->models;
}

Caveats Analysis::modelCaveats() const {
  Caveats caveats;
  if (!facts_->models) return caveats;
  for (const auto& model : *facts_->models) caveats.merge(model->caveats());
  return caveats;
}

bool Analysis::countsReferences() const {
  return std::ranges::any_of(models(), &ObjectModel::countsReferences);
}

const BlockTypes& Analysis::types() const {
  if (!facts_->types) facts_->types = findTypes({});
  return *facts_->types;
}

BlockTypes Analysis::findTypes(const TypingOptions& options) const {
  return {*target().image, heap().index, roots(), models(), facts_->names.types, options};
}

Reachability& Analysis::scan() const {
  if (!facts_->reachability) {
    Reachability found{findLeaks(heap().index, roots(), {target(), stacks()})};
    found.caveats = doubtLeaksOfUncopiedThreads(*this, found.leaks);
    facts_->reachability = std::move(found);
  }
  return *facts_->reachability;
}

const Reachability& Analysis::reachability() const {
  Reachability& found = scan();
  if (facts_->isReachabilityFinal) return found;
  Caveats ofCounts;
  if (const std::string* why = countsReferences() ? whyNoGraph() : nullptr) {
    ofCounts.warn(fmt::format(
        "Reference counts were not checked, so a leaked or cyclic object counts as kept: {}",
        *why));
  } else if (countsReferences()) {
    found.leaks = facts_->graph->takeCorrectedLeaks();
  }
  const bool anyIsLost = std::ranges::count(found.leaks, LeakKind::Definite, &Leak::kind) != 0;
  Caveats caveats = describeMissingRoots(target(), heap(), anyIsLost);
  caveats.merge(roots().caveats);
  caveats.merge(roots().unseen.describe(
      std::ranges::count(found.leaks, true, &Leak::mayBeHeldUnseen), anyIsLost));
  caveats.merge(found.caveats);
  caveats.merge(describeGlibSlices(target(), heap()));
  caveats.merge(ofCounts);
  found.caveats = std::move(caveats);
  facts_->isReachabilityFinal = true;
  return found;
}

const std::string* Analysis::whyNoGraph() const {
  if (facts_->graph) return nullptr;
  if (facts_->whyNoGraph) return &*facts_->whyNoGraph;
  const std::vector<Leak>& leaks = scan().leaks;
  const uint64_t needed =
      heap().index.size() * HeapGraph::kBytesPerBlock * (countsReferences() ? 2 : 1);
  const auto refuse = [&] {
    facts_->types.reset();
    return &facts_->whyNoGraph.emplace(
        fmt::format("it takes about {} of memory, and memwalk has room for {}. Raise its limits, "
                    "or take a snapshot to a larger machine.",
                    formatBytes(needed), formatBytes(memoryBudget())));
  };
  if (needed > memoryBudget()) return refuse();
  try {
    const EdgeRule rule(target(), stacks());
    facts_->graph.emplace(HeapGraph::Sources{heap().index, roots(), rule, models(), types(),
                                             facts_->names.labels, symbolizer(), leaks});
  } catch (const std::bad_alloc&) {
    return refuse();
  } catch (const Error& error) {
    return &facts_->whyNoGraph.emplace(error.what());
  }
  return nullptr;
}

const HeapGraph& Analysis::graph() const {
  if (const std::string* why = whyNoGraph())
    throw Error("cannot find what holds each block: {}", *why);
  return *facts_->graph;
}

const Residency* Analysis::residency() const {
  if (!facts_->residency && target().pages) facts_->residency.emplace(target());
  return facts_->residency ? &*facts_->residency : nullptr;
}

const Ownership& Analysis::ownership() const {
  if (!facts_->ownership) facts_->ownership = findOwners(program(), &heap());
  return *facts_->ownership;
}

}  // namespace memwalk
