#include "questions/why/failure_context.hpp"

#include <algorithm>

#include "analysis/limit_list.hpp"
#include "analysis/target_code.hpp"
#include "base/units.hpp"
#include "debuginfo/unwinder.hpp"
#include "launch/traced_copy.hpp"
#include "questions/why/explanation.hpp"
#include "space/unjoined_threads.hpp"
#include "target/live/proc_fs.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

Target outlineAround(const Thread& thread, const Preload& preload) {
  Target target{
      .source = Target::Source::Process, .pid = processOf(thread.id()), .threads = {thread}};
  describeProcess(thread.id(), Detail::Smaps, target);
  addLimits(thread.id(), target);
  target.openFile = [&preload, usual = target.openFile](const Region& region) {
    return isOfPreloadedLibrary(region) ? preload.openIfMapped(region) : usual(region);
  };
  return target;
}

std::shared_ptr<const Analysis> tryToExamine(const Thread& thread, const WatchOptions& options,
                                             const FailureReport& failure) {
  // The limit that refused the command may apply to memwalk too.
  try {
    Target target = copyTracedProcess(thread, options.copy);
    target.occasion =
        fmt::format("{} failed, for {} ({}). {}", failure.call,
                    formatBytes(failure.bytes.value_or(0)), failure.cause, failure.reason);
    auto analysis = std::make_shared<const Analysis>(std::move(target), options.walk);
    analysis->heap();
    return analysis;
  } catch (const Error&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

// A higher limit would only put the failure off.
void blameUnjoinedThreads(const Program& program, const Budget& budget, FailureReport& failure) {
  uint64_t total = 0;
  uint64_t unjoined = 0;
  for (const BudgetShare& share : budget.shares) {
    total += share.amount;
    unjoined += share.owner == kUnjoinedStacks ? share.amount : 0;
  }
  // Against the limit on mappings, each stack's guard counts as much again.
  if (unjoined <= total / 3) return;
  const Tally stacks = findUnjoinedThreads(program).stacks;
  failure.notes.insert(failure.notes.begin(),
                       fmt::format("{} have ended and were never joined, and their stacks hold {}. "
                                   "A higher limit would only put the failure off.",
                                   counted(stacks.blocks, "thread"), formatBytes(stacks.bytes)));
  failure.remedies = {std::string(kJoinThreads)};
}

// Not every process of the command is in the log.
JitCode codeSoFar(const Target& target, const std::string& jitLog) {
  try {
    return findJitCode(target, jitLog);
  } catch (const Error&) {
    return findJitCode(target, "");
  }
}

}  // namespace

FailureContext::FailureContext(Thread thread, const Preload& preload, const std::string& jitLog)
    : thread_(std::move(thread)),
      outline_(outlineAround(thread_, preload)),
      memory_(thread_.id(), outline_),
      code_(codeSoFar(outline_, jitLog)),
      program_(outline_, memory_),
      symbolizer_(program_),
      stack_(Unwinder(program_).unwind(thread_, code_)) {}

bool FailureContext::isInsideMalloc() const {
  return std::ranges::any_of(
      stack_, [&](Address address) { return isInPreloadedLibrary(outline_, address); });
}

FailureReport FailureContext::describe(const Diagnosis& diagnosis, const Demand& demand,
                                       FrameCache& frames) {
  FailureReport report{.bytes = demand.bytes,
                       .cause = std::string(nameOf(diagnosis.cause)),
                       .pid = static_cast<uint64_t>(outline_.pid),
                       .thread = static_cast<uint64_t>(thread_.id()),
                       .program = outline_.program,
                       .reason = explainRefusal(diagnosis, demand, limits()),
                       .remedies = suggestRemedies(diagnosis)};
  if (const Diagnosis next = diagnoseNext(diagnosis, demand, limits()); next.gauge) {
    report.reason += " Lifting that is not enough. " + explainRefusal(next, demand, limits());
    const std::vector<std::string> more = suggestRemedies(next);
    report.remedies =
        more.empty() ? more : std::vector{report.remedies.front() + "; " + more.front()};
  }
  if (diagnosis.gauge) {
    report.limit = describeLimit(diagnosis.cause, *diagnosis.gauge);
    report.asked = diagnosis.asked;
  }
  for (const Address address : stack_) {
    const Region* region = outline_.regionAt(address);
    if (region == nullptr || isOfPreloadedLibrary(*region) || region->name == "[vdso]") continue;
    const auto [entry, isNew] = frames.try_emplace(
        {region->name, region->inode, region->fileOffset + (address - region->range.start)});
    if (isNew) entry->second = symbolizer_.framesAt(address);
    for (const Frame& frame : entry->second) report.stack.emplace_back(frame).address = address;
    code_.name(report.stack.back());
  }
  return report;
}

std::shared_ptr<const Analysis> FailureContext::addBudget(const Diagnosis& diagnosis,
                                                          const WatchOptions* options,
                                                          FailureReport& report) const {
  std::shared_ptr<const Analysis> analysis =
      options != nullptr ? tryToExamine(thread_, *options, report) : nullptr;
  const Budget budget = analysis
                            ? splitBudget(diagnosis.cause, analysis->program(), &analysis->heap())
                            : splitBudget(diagnosis.cause, program_, nullptr);

  for (const auto& [owner, amount, resident] : budget.shares)
    report.users.push_back({owner, amount, resident});
  if (diagnosis.cause == Cause::CommitLimit) {
    uint64_t others = diagnosis.gauge->used;
    for (const BudgetUser& user : report.users) others -= std::min(others, user.amount);
    const auto smaller = std::find_if(report.users.begin(), report.users.end(),
                                      [&](const BudgetUser& user) { return user.amount < others; });
    report.users.insert(smaller, {"other processes", others});
  }
  report.notes = explainSurprise(diagnosis, budget, limits(), report.stack);
  blameUnjoinedThreads(program_, budget, report);
  return analysis;
}

}  // namespace memwalk
