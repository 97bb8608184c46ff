#include "questions/why/failure_recorder.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "analysis/limit_list.hpp"
#include "base/progress.hpp"
#include "questions/why/deaths.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {
namespace {

// Whether two stacks come from the same call by the program, and differ only inside the C library.
bool haveOneCaller(const std::vector<Address>& a, const std::vector<Address>& b) {
  constexpr ptrdiff_t kDeepestInLibrary = 5;
  const auto [restA, restB] = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend());
  return restA != a.rbegin() && a.rend() - restA <= kDeepestInLibrary &&
         b.rend() - restB <= kDeepestInLibrary;
}

// Picks the refused system call that best explains why malloc could not get a block of this size.
// malloc also asks for whole arenas, and falls back to mmap when brk fails.
const KernelCall* bestExplanation(const std::vector<Refusal>& tries, uint64_t bytes,
                                  const FailureContext& context) {
  const auto rankOf = [&](const Refusal& each) {
    const Demand demand = demandOf(each.call, context.outline());
    const Cause cause = diagnose(demand, context.limits()).cause;
    return std::tuple(cause == Cause::Unknown || cause == Cause::BrkBlocked, demand.bytes <= bytes,
                      demand.bytes);
  };
  const auto best = std::min_element(tries.begin(), tries.end(), [&](const auto& a, const auto& b) {
    return rankOf(a) < rankOf(b);
  });
  return best == tries.end() ? nullptr : &best->call;
}

bool isKnownProbe(const KernelCall& call, const Demand& demand, Cause cause) {
  using enum KernelCall::Kind;
  return (call.kind == Mremap && demand.obstacle) ||
         (cause == Cause::UnmappedRange &&
          (call.kind == Madvise || (call.kind == Mprotect && call.arguments[2] == PROT_NONE)));
}

void nameThreadCreation(FailureReport& report) {
  constexpr size_t kInnermost = 4;
  const auto frames = std::span(report.stack).first(std::min(report.stack.size(), kInnermost));
  if (std::none_of(frames.begin(), frames.end(), [](const Frame& frame) {
        return frame.function.value_or("").find("pthread_create") != std::string::npos;
      }))
    return;
  report.systemCall = std::exchange(report.call, "pthread_create");
  report.systemCallBytes = report.bytes;
  report.error = EAGAIN;  // whatever the kernel said
}

// Without the preloaded library, a call is known to be malloc's because it tries brk and mmap in
// turn.
bool isRetry(const std::vector<Refusal>& streak, const KernelCall& call, const Failure& failure) {
  using enum KernelCall::Kind;
  if (streak.empty()) return false;
  const KernelCall::Kind before = streak.back().call.kind;
  const Failure& first = *streak.back().failure;
  return (before == Brk || before == Mmap || before == Mremap) &&
         (call.kind == Brk || call.kind == Mmap) && !first.isProbe && !failure.isProbe &&
         first.diagnosis.cause != Cause::BrkBlocked && first.stack != failure.stack &&
         first.stack.size() > 3 && haveOneCaller(first.stack, failure.stack);
}

}  // namespace

void FailureRecorder::onRefusal(const Thread& thread, const KernelCall& call) {
  std::vector<Refusal>& streak = threads_[thread.id()].streak;
  const FailureLog::Site site = siteOf(thread, call.name(), call.length(), call.error);
  std::shared_ptr<Failure> failure = foldIntoEarlier(site);
  if (!failure) {
    visit(thread, [&](FailureContext& context) {
      const Demand demand = demandOf(call, context.outline());
      Failure found = failureAt(context, diagnose(demand, context.limits()), demand);
      found.report.call = call.name();
      found.report.error = call.error;
      nameThreadCreation(found.report);
      // If malloc fails in the end, the preloaded library reports that separately.
      found.isProbe = context.isInsideMalloc() || isKnownProbe(call, demand, found.diagnosis.cause);
      failure = log_.add(site, std::move(found));
      if (!failure->isProbe && !isRetry(streak, call, *failure)) addBudget(context, *failure);
    });
  }
  if (!failure) return;
  if (isRetry(streak, call, *failure)) return FailureLog::withdraw(*failure);
  constexpr size_t kLongestStreak = 16;
  if (streak.size() == kLongestStreak) streak.erase(streak.begin());
  streak.push_back({call, failure});
}

void FailureRecorder::onGranted(pid_t thread, KernelCall::Kind kind) {
  using enum KernelCall::Kind;
  std::vector<Refusal>& streak = threads_[thread].streak;
  if (streak.empty() || kind == Munmap || kind == Brk) return;  // malloc makes those between tries
  // A failed brk is harmless if the caller falls back to mmap.
  Failure& last = *streak.back().failure;
  if (kind == Mmap && last.diagnosis.cause == Cause::BrkBlocked) last.isProbe = true;
  streak.clear();
}

void FailureRecorder::onNull(const Thread& thread, const NullNotice& notice) {
  const FailureLog::Site site = siteOf(thread, notice.call, notice.bytes, ENOMEM);
  std::vector<Refusal> tries = std::exchange(threads_[thread.id()].streak, {});
  std::erase_if(tries, [](const Refusal& each) { return !each.failure->isProbe; });
  for (const Refusal& each : tries) FailureLog::withdraw(*each.failure);
  if (foldIntoEarlier(site)) return;
  visit(thread, [&](FailureContext& context) {
    Demand demand = demandOfBlock(notice.bytes, context.outline());
    // malloc refuses a size above PTRDIFF_MAX without asking the kernel.
    demand.isAbsurd |= tries.empty() && notice.bytes >> (8 * thread.arch().wordBytes - 1) != 0;
    const KernelCall* inner =
        demand.isAbsurd ? nullptr : bestExplanation(tries, notice.bytes, context);
    if (inner != nullptr) demand = demandOf(*inner, context.outline());
    Failure found = failureAt(context, diagnose(demand, context.limits()), demand);
    if (inner != nullptr) {
      found.report.systemCall = inner->name();
      found.report.systemCallBytes = demand.bytes;
    }
    found.report.call = notice.call;
    found.report.bytes = notice.bytes;
    found.report.error = ENOMEM;
    addBudget(context, *log_.add(site, std::move(found)));
  });
}

void FailureRecorder::onFault(const Thread& thread, Address fault) {
  const FailureLog::Site site = siteOf(thread, "stack", 0, 0);
  if (foldIntoEarlier(site)) return;
  visit(thread, [&](FailureContext& context) {
    const std::optional<Diagnosis> diagnosis = diagnoseStackOverflow(fault, context);
    if (!diagnosis) return;
    Failure found = failureAt(context, *diagnosis, {.bytes = diagnosis->asked});
    found.report.call = "stack";
    addBudget(context, *log_.add(site, std::move(found)));
  });
}

FailureLog::Site FailureRecorder::siteOf(const Thread& thread, std::string_view call,
                                         uint64_t bytes, int error) {
  pid_t& process = threads_[thread.id()].process;
  if (process == 0) process = processOf(thread.id());
  return {process, call, bytes, error, thread.programCounter(), thread.stackPointer()};
}

// A program may fail a million times in a loop, and examining the failures must not slow it much.
bool FailureRecorder::hasTimeFor(Clock::duration allowance) const {
  return timeLooking_ < allowance + (Clock::now() - began_) / 8;
}

// Counts a failure as a repeat of the last one from this site, if it is not worth examining.
std::shared_ptr<Failure> FailureRecorder::foldIntoEarlier(const FailureLog::Site& site) {
  std::shared_ptr<Failure> earlier = log_.latestAt(site);
  if (!earlier || (!earlier->isProbe && hasTimeFor(std::chrono::seconds(1)))) return nullptr;
  log_.recur(*earlier);
  return earlier;
}

// A process can be killed while we examine it, and an error of ours must not affect the command.
void FailureRecorder::visit(const Thread& thread,
                            const std::function<void(FailureContext&)>& look) {
  const Clock::time_point start = Clock::now();
  try {
    FailureContext context(readStoppedThread(thread.id()).value_or(thread), preload_,
                           options_.jitLog);
    look(context);
  } catch (const Error& error) {
    if (glanceAtStoppedThread(thread.id())) log_.noteMissed(error.what());
  } catch (const std::bad_alloc&) {
    log_.noteMissed("memwalk ran out of memory itself.");
  }
  timeLooking_ += Clock::now() - start;
  Progress::begin(nullptr);  // the command may be writing to the terminal
}

Failure FailureRecorder::failureAt(FailureContext& context, const Diagnosis& diagnosis,
                                   const Demand& demand) {
  return {.report = context.describe(diagnosis, demand, frames_),
          .diagnosis = diagnosis,
          .stack = context.stack(),
          .limits = listLimits(context.outline()),
          .largestGap = largestOf(unmappedSpace(context.outline()))};
}

void FailureRecorder::addBudget(const FailureContext& context, Failure& failure) {
  if (failure.isAftermath) return;
  const bool isWorthACopy =
      options_.keepCopy || (failure.diagnosis.gauge && hasTimeFor(std::chrono::seconds(2)));
  log_.dropCopiesOf(failure.report.pid);
  failure.copy =
      context.addBudget(failure.diagnosis, isWorthACopy ? &options_ : nullptr, failure.report);
  if (!options_.keepCopy) failure.copy.reset();
}

}  // namespace memwalk
