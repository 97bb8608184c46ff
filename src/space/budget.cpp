#include "space/budget.hpp"

#include <algorithm>

#include "space/footprints.hpp"
#include "space/residency.hpp"

namespace memwalk {
namespace {

uint64_t amountOf(Cause limit, const Target& target, const Holding& holding,
                  const Footprint& footprint) {
  switch (limit) {
    case Cause::RlimitAs:
    case Cause::AddressSpace: return footprint.reserved;
    case Cause::RlimitData: return countsAsData(*holding.region, target) ? footprint.reserved : 0;
    case Cause::RlimitMemlock: return holding.region->locked ? footprint.reserved : 0;
    case Cause::CommitLimit: return footprint.committed.value_or(0);
    case Cause::Cgroup:
    case Cause::OomKill: return footprint.resident.value_or(0);
    case Cause::MaxMapCount: return holding.range.start == holding.region->range.start ? 1 : 0;
    default: return 0;
  }
}

// A large block has a span to itself.
std::optional<BudgetShare> findLargestBlock(const Target& target, const Heap& heap,
                                            uint64_t least) {
  const Span* largest = nullptr;
  for (const Span& span : heap.index.spans()) {
    const uint64_t bytes = span.blocks.range().size();
    if (bytes < least || span.blocks.tally() != Tally{1, bytes}) continue;
    largest = &span;
    least = bytes;
  }
  if (largest == nullptr || !target.pages) return std::nullopt;
  return BudgetShare{heap.zones[largest->zone].allocator, least,
                     Residency(target).resident.bytesIn(largest->blocks.range())};
}

}  // namespace

Budget splitBudget(Cause limit, const Program& program, const Heap* heap) {
  const Target& target = program.target;
  const auto [owners, holdings] = findOwners(program, heap);
  const std::vector<Footprint> footprints = measureHoldings(target, holdings);
  std::map<std::string, BudgetShare> shares;
  uint64_t total = 0;
  for (size_t i = 0; i < holdings.size(); ++i) {
    const uint64_t amount = amountOf(limit, target, holdings[i], footprints[i]);
    if (amount == 0) continue;
    const Owner& owner = owners[holdings[i].owner];
    const std::string name = owner.kind == "code" || owner.kind == "data" ? "modules" : owner.name;
    BudgetShare& share = shares[name];
    share.owner = name;
    share.amount += amount;
    accumulate(share.resident, footprints[i].resident);
    total += amount;
  }
  Budget budget;
  for (auto& entry : shares) budget.shares.push_back(std::move(entry.second));
  std::stable_sort(budget.shares.begin(), budget.shares.end(),
                   [](const BudgetShare& a, const BudgetShare& b) { return a.amount > b.amount; });
  if (heap != nullptr && total != 0 && !isCount(limit))
    budget.largestBlock = findLargestBlock(target, *heap, total / 10);
  return budget;
}

}  // namespace memwalk
