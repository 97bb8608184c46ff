#include "questions/diff/diff_question.hpp"

#include "base/error.hpp"

namespace memwalk {
namespace {

int64_t gain(uint64_t before, uint64_t after) { return static_cast<int64_t>(after - before); }

Change changeOf(Tally before, Tally after) {
  return {gain(before.blocks, after.blocks), gain(before.bytes, after.bytes)};
}

// A thread's id means nothing in another run.
void mergeThreadStacks(GroupTotals& groups) {
  Tally stacks;
  std::erase_if(groups, [&](const auto& group) {
    const bool isStack = group.first.starts_with("stack of thread ");
    if (isStack) stacks += group.second;
    return isStack;
  });
  if (stacks.blocks != 0) groups["stacks of threads"] += stacks;
}

// Drops the groups that --top removed from `cut`, since their size on that side is unknown.
void keepOnlyThoseIn(const GroupTotals& cut, GroupTotals& groups) {
  std::erase_if(groups, [&](const auto& group) { return !cut.contains(group.first); });
}

bool isOfRecording(const MemoryTotals& side) { return side.target.source == TargetKind::Recording; }

// Leaves only what a recording's file would tell of it.
void keepWhatIsRecorded(MemoryTotals& side) {
  const auto reduce = [](GroupTotals& groups) {
    std::erase_if(groups, [](const auto& group) { return !group.second.requested; });
    Tally sum;
    for (auto& [key, entry] : groups) {
      entry.bytes = entry.requested.value_or(0);
      sum += entry;
    }
    return sum;
  };
  if (side.total) side.total = reduce(side.groups);
  if (side.outside) reduce(*side.outside);
}

// `change` is of a group, or is the whole report.
void addPageChanges(const std::optional<MemoryUse>& before, const std::optional<MemoryUse>& after,
                    auto& change) {
  if (!before || !after) return;
  if (before->resident && after->resident)
    change.resident = gain(*before->resident, *after->resident);
  if (before->swapped && after->swapped) change.swapped = gain(*before->swapped, *after->swapped);
  if (before->own && after->own) change.own = gain(*before->own, *after->own);
}

std::vector<GroupChange> listChanges(GroupTotals before, GroupTotals after) {
  const GroupTotal absent{.memory = MemoryUse{.resident = 0, .swapped = 0, .own = 0}};
  for (const auto& [key, entry] : before) after.try_emplace(key, absent);
  std::vector<GroupChange> changes;
  for (const auto& [key, now] : after) {
    const GroupTotal& then = before.try_emplace(key, absent).first->second;
    GroupChange change{changeOf(then, now), key, then.guessed || now.guessed, then, now};
    addPageChanges(then.memory, now.memory, change);
    const bool isWorthListing =
        then.isAlsoInGroups || now.isAlsoInGroups
            ? outgrowsSize(static_cast<double>(change.residentAndSwapped()),
                           static_cast<double>(change.bytes))
            : change.before != change.after || change.resident.value_or(0) != 0 ||
                  change.swapped.value_or(0) != 0 || change.own.value_or(0) != 0;
    if (isWorthListing) changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const GroupChange& change) {
    return std::pair(change.growth(), change.resident);
  });
  return changes;
}

Tally totalOf(const MemoryTotals& side, std::string_view name) {
  if (side.total) return *side.total;
  throw Error("the heap of {} could not be read, so try --by mapping. {}", name,
              side.warnings.empty() ? "" : side.warnings.front().text);
}

void addCaveats(const MemoryTotals& side, std::string_view name, const MemoryTotals& other,
                Caveats& caveats) {
  Caveats own = side;
  for (Warning& warning : own.warnings) {
    if (std::ranges::count(other.warnings, warning) == 0)
      warning = {fmt::format("{}: {}", name, warning.text)};
  }
  caveats.merge(own);
  if (side.isCut) {
    caveats.incomplete(fmt::format(
        "{} was saved with --top, so only the groups that it lists are compared. Save it whole.",
        name));
  }
}

}  // namespace

DiffReport answerDiff(MemoryTotals before, MemoryTotals after, const std::string& by) {
  DiffReport report{.before = before.target, .after = after.target, .by = by};
  const bool hasOneRecording = isOfRecording(before) != isOfRecording(after);
  if (hasOneRecording) {
    MemoryTotals& whole = isOfRecording(before) ? after : before;
    if (whole.isCut)
      throw Error(
          "a recording cannot be compared with a report that was saved with --top. Save it whole.");
    keepWhatIsRecorded(whole);
    report.warn(
        "One side is a recording, so sizes are as requested, and only recorded blocks count.");
  }
  const Tally totalBefore = totalOf(before, "BEFORE");
  report.total = changeOf(totalBefore, totalOf(after, "AFTER"));
  addPageChanges(before.memory, after.memory, report);
  addCaveats(before, "BEFORE", after, report);
  addCaveats(after, "AFTER", before, report);
  // A recording goes by the name of the executable, which the process's may differ from.
  const bool isOneRun = hasOneRecording && before.target.pid == after.target.pid;
  const bool isOneService = before.target.service && before.target.service == after.target.service;
  if (!isOneRun && !isOneService && before.target.program != after.target.program) {
    report.warn(fmt::format("These are different programs: {} and {}.", before.target.program,
                            after.target.program));
  }
  accumulate(report.pauseNanoseconds, before.pauseNanoseconds);
  accumulate(report.pauseNanoseconds, after.pauseNanoseconds);

  if (before.target.pid != after.target.pid || before.target.pids != after.target.pids) {
    mergeThreadStacks(before.groups);
    mergeThreadStacks(after.groups);
  }
  if (before.isCut) keepOnlyThoseIn(before.groups, after.groups);
  if (after.isCut) keepOnlyThoseIn(after.groups, before.groups);
  report.groups = listChanges(std::move(before.groups), std::move(after.groups));
  if (before.outside && after.outside)
    report.outside = listChanges(std::move(*before.outside), std::move(*after.outside));
  return report;
}

}  // namespace memwalk
