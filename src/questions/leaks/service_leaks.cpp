#include "questions/leaks/service_leaks.hpp"

#include "analysis/service_survey.hpp"
#include "base/footprint.hpp"
#include "base/merged_rows.hpp"
#include "questions/leaks/call_sites.hpp"

namespace memwalk {
namespace {

// Two processes of one program may be loaded at different addresses, so those are no part of it.
struct LeakIdentity {
  std::string program;
  std::string kind;
  std::string typeOrSize;
  std::vector<std::string> functions;
  std::vector<uint64_t> positions;

  auto operator<=>(const LeakIdentity&) const = default;
};

LeakIdentity identityOf(const LeakGroup& group, const std::string& program) {
  LeakIdentity identity{program, group.kind, group.type.value_or(std::to_string(group.blockBytes))};
  for (const Frame& frame : group.stack.frames())
    identity.functions.push_back(frame.function.value_or(frame.module.value_or("")));
  identity.positions = positionsOf(group.stack);
  return identity;
}

struct LeakOfService {
  LeakGroup group;
  uint64_t bytesOfExample = 0;  // all that the example's process has of it
  std::set<pid_t> pids;         // a process may have several groups with one identity
};

void addHanging(const std::vector<Group>& more, std::vector<Group>& sum) {
  for (const Group& part : more) {
    const auto same = std::ranges::find(sum, part.key, &Group::key);
    if (same == sum.end()) {
      sum.push_back(part);
    } else {
      *same += part;
    }
  }
  std::ranges::stable_sort(sum, std::greater(), &Group::bytes);
}

void mergeLeak(LeakOfService& sum, LeakOfService& more) {
  if (more.bytesOfExample > sum.bytesOfExample) std::swap(sum, more);
  LeakGroup& group = sum.group;
  group += more.group;
  accumulate(group.requested, more.group.requested);
  accumulate(group.holdsRequested, more.group.holdsRequested);
  if (!more.group.isOfRuntime) group.isOfRuntime.reset();
  accumulate(group.holds, more.group.holds);
  sum.pids.merge(more.pids);
  group.processes = sum.pids.size();
  addHanging(more.group.hanging, group.hanging);
  if (group.offset != more.group.offset) group.offset.reset();
  for (const std::string& shape : more.group.shapes) {
    if (std::ranges::count(group.shapes, shape) == 0) group.shapes.push_back(shape);
  }
}

void addTalliesOfProcess(const LeaksReport& process, LeaksReport& sum) {
  for (const LeakKindInfo& kind : kLeakKinds) accumulate(sum.*kind.tally, process.*kind.tally);
  accumulate(sum.suppressed, process.suppressed);
  // Every process that was checked has the same rules, in the same order.
  if (sum.suppressions.empty()) {
    sum.suppressions = process.suppressions;
  } else {
    for (size_t rule = 0; rule < process.suppressions.size(); ++rule)
      sum.suppressions.at(rule) += process.suppressions[rule];
  }
  if (sum.notes || !process.notes) return;
  sum.notes = process.notes;
  for (std::string& note : *sum.notes)
    note.insert(0, fmt::format("In pid {}: ", process.target.pid.value_or(0)));
}

std::vector<LeakGroup> worstFirst(std::vector<LeakOfService> leaks) {
  std::vector<LeakGroup> groups;
  groups.reserve(leaks.size());
  for (LeakOfService& leak : leaks) groups.push_back(std::move(leak.group));
  std::ranges::stable_sort(groups, std::greater(), [](const LeakGroup& group) {
    return std::pair(group.severity(), group.bytes + group.holds.value_or(Tally()).bytes);
  });
  return groups;
}

}  // namespace

LeaksReport answerServiceLeaks(const LeaksQuestion& question, const ServiceSpec& service,
                               const AnalysisOptions& options) {
  ServiceSurvey survey(service);
  LeaksReport sum;
  MergedRows<LeakIdentity, LeakOfService> leaks;
  survey.examineEach(options, [&](const std::shared_ptr<const Analysis>& analysis) {
    LeaksReport process = question.answer(*analysis);
    addTalliesOfProcess(process, sum);
    for (LeakGroup& group : process.groups) {
      group.pid = process.target.pid;
      group.processes = 1;
      leaks.add(identityOf(group, process.target.program),
                {group, group.bytes, {analysis->target().pid}}, mergeLeak);
    }
    return ReportHeader(process);
  });
  survey.requireAnswer();
  static_cast<ReportHeader&>(sum) = survey.header();
  sum.by = question.byType ? "type" : "size";
  sum.groups = worstFirst(std::move(leaks).take());
  return sum;
}

}  // namespace memwalk
