#include "questions/overview/service_holders.hpp"

#include <set>

#include "base/error.hpp"
#include "questions/map/repeats.hpp"
#include "questions/overview/holders.hpp"

namespace memwalk {
namespace {

// The part of each of the overview's rows that lies on repeated pages.
std::vector<Tally> measureRepeats(const Analysis& analysis, const RepeatedPages& repeated) {
  const HeapGraph& graph = analysis.graph();
  const std::vector<HolderRow> rows = chooseHolderRows(graph);
  const std::vector<size_t> rowOf = findRowOfEachHolder(graph, rows);
  std::vector<Tally> parts(rows.size() + 1);
  forEachRepeatedBlock(analysis.heap().index, repeated, [&](const Block& block, Tally part) {
    parts[rowOf[graph.holderOf(static_cast<Node>(block.number))]] += part;
  });
  parts.pop_back();
  return parts;
}

// Which of the row's objects are on those pages is not known, unless it is next to all or none.
void leaveOutPart(Tally part, HolderReport& holder) {
  const Tally whole = holder;
  static_cast<Tally&>(holder) = reducedBy(whole, part);
  if (holder.shared) holder.shared = std::min(*holder.shared, holder.bytes);
  if (!holder.objects || part.blocks <= whole.blocks / 100) return;
  holder.objects = holder.blocks <= whole.blocks / 100 ? std::optional<uint64_t>(0) : std::nullopt;
}

void mergeHolder(HolderReport& sum, const HolderReport& holder) {
  sum += holder;
  sum.guessed = sum.guessed || holder.guessed;
  sum.isMixed = sum.isMixed || holder.isMixed || sum.type != holder.type;
  sum.objects =
      sum.objects && holder.objects ? std::optional(*sum.objects + *holder.objects) : std::nullopt;
  accumulate(sum.shared, holder.shared);
  accumulate(sum.processes, holder.processes);
}

}  // namespace

void ServiceHolders::add(std::vector<HolderReport> holders, const Analysis& analysis,
                         const RepeatedPages& repeated) {
  hasAny_ = true;
  if (!repeated.all.empty()) {
    const std::vector<Tally> parts = measureRepeats(analysis, repeated);
    MEMWALK_CHECK(parts.size() == holders.size());
    for (size_t row = 0; row < holders.size(); ++row) leaveOutPart(parts[row], holders[row]);
  }
  // Two rows of one process can have the same path, such as two threads' stacks.
  std::set<std::string> counted;
  for (HolderReport& holder : holders) {
    if (!holder.isSumOfOthers()) {
      holder.program = analysis.target().program;
      holder.processes = counted.insert(holder.path).second ? 1 : 0;
    }
    rows_.add({holder.program, holder.path}, holder, mergeHolder);
  }
}

std::optional<std::vector<HolderReport>> ServiceHolders::finish() && {
  if (!hasAny_) return std::nullopt;
  std::vector<HolderReport> all = std::move(rows_).take();
  std::ranges::stable_sort(all, std::greater(), &HolderReport::bytes);
  std::vector<HolderReport> kept;
  HolderReport others{{}, std::string(kOtherHolders)};
  for (HolderReport& holder : all) {
    if (holder.isSumOfOthers() || holder.bytes == 0 || kept.size() == kMostHolderRows) {
      others += holder;
    } else {
      kept.push_back(std::move(holder));
    }
  }
  if (others.bytes != 0) kept.push_back(std::move(others));
  std::ranges::stable_sort(kept, std::greater(), &HolderReport::bytes);
  return kept;
}

}  // namespace memwalk
