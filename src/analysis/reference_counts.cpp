#include "analysis/reference_counts.hpp"

#include <fmt/core.h>

#include <map>

#include "base/units.hpp"
#include "graph/heap_graph.hpp"
#include "graph/unreferenced_objects.hpp"

namespace memwalk {
namespace {

// Of the holders just below the root with `hold`, the largest that `isWanted`.
const Holder* findLargestBelow(const HeapGraph& graph, Hold hold, auto isWanted) {
  const Holder* largest = nullptr;
  for (const Holder& holder : graph.holders()) {
    const bool isBelowRoot =
        holder.parent != kNoHolder && graph.holders()[holder.parent].parent == kNoHolder;
    if (isBelowRoot && graph.root(holder.root).hold == hold && isWanted(holder) &&
        (largest == nullptr || holder.total.bytes > largest->total.bytes))
      largest = &holder;
  }
  return largest;
}

// Null unless there is one, and the graph has been made for its sake.
const ObjectModel* findCountingModel(const Analysis& analysis) {
  const auto found = std::ranges::find_if(analysis.models(), &ObjectModel::countsReferences);
  return found != analysis.models().end() && analysis.whyNoGraph() == nullptr ? found->get()
                                                                              : nullptr;
}

std::optional<CountingFault> findLeakedReferences(const Analysis& analysis) {
  const ObjectModel* model = findCountingModel(analysis);
  if (model == nullptr) return std::nullopt;
  std::map<TypeNumber, uint64_t> leakedByType;
  for (const Leak& leak : analysis.reachability().leaks) {
    if (leak.hasLeakedReference) ++leakedByType[analysis.types().numberOf(leak.block)];
  }
  const Holder* holder = findLargestBelow(analysis.graph(), Hold::Lost, [&](const Holder& each) {
    const uint64_t count = leakedByType[each.type];
    return count >= kFewestLeakedOfOneType ||
           (count != 0 && each.total.bytes >= kLeastLeakedBytesOfOneType);
  });
  if (holder == nullptr) return std::nullopt;
  const Type& type = analysis.types().types()[holder->type];
  const uint64_t count = leakedByType[holder->type];
  return CountingFault{
      holder->total.bytes,
      fmt::format("{} is held by {} with a reference count that no pointer explains.",
                  formatBytes(holder->total.bytes), counted(count, type.name + " object")),
      model->remediesForLeakedReferences(type)};
}

// Only if the lost blocks have been typed.
std::optional<CountingFault> findOwnerCycles(const Analysis& analysis) {
  OwnerCycles most;
  for (const auto& model : analysis.models()) {
    for (const OwnerCycles& cycles : model->ownerCycles()) {
      if (cycles.cycles > most.cycles) most = cycles;
    }
  }
  if (most.cycles == 0) return std::nullopt;
  return CountingFault{
      0,
      fmt::format("It {} {} of {}, whose objects keep each other alive through {}.",
                  most.guessed ? "seems to have" : "has", counted(most.cycles, "lost cycle"),
                  most.type, most.field),
      most.remedies};
}

}  // namespace

std::optional<CountingFault> findCauseOfLoss(const Analysis& analysis) {
  const std::optional<CountingFault> leaked = findLeakedReferences(analysis);
  return leaked ? leaked : findOwnerCycles(analysis);
}

std::optional<CountingFault> findUncollectedCycles(const Analysis& analysis) {
  const ObjectModel* model = findCountingModel(analysis);
  const Holder* holder = model == nullptr
                             ? nullptr
                             : findLargestBelow(analysis.graph(), Hold::Garbage,
                                                [](const Holder& /*each*/) { return true; });
  if (holder == nullptr) return std::nullopt;
  const Type& type = analysis.types().types()[holder->type];
  const uint64_t bytes = analysis.graph().holders()[holder->parent].total.bytes;
  uint64_t proved = 0;
  BlockIndex::Cursor cursor(analysis.heap().index);
  for (const Leak& leak : analysis.reachability().leaks)
    proved += leak.kind == LeakKind::Garbage ? cursor.seek(leak.block).bytes : 0;
  const bool isProved = proved >= bytes - bytes / 50;
  std::string text =
      fmt::format("{}{} is held by garbage that only reference cycles keep alive, mostly by {}.",
                  isProved ? "" : "About ", formatBytes(bytes),
                  counted(holder->objects, type.ownName() + " object"));
  if (!isProved)
    text += fmt::format(
        " {} of that is certain. The rest is native memory that is nearest to them, but that live "
        "memory has pointers into, which may be stale.",
        formatBytes(proved));
  return CountingFault{bytes, std::move(text), model->remediesForCycles(type)};
}

}  // namespace memwalk
