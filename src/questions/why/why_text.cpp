#include "questions/why/why_text.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <span>

#include "base/error.hpp"
#include "base/saturating.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/crash_text.hpp"
#include "report/text/stack_text.hpp"
#include "report/text/thread_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualFrames = 12;
constexpr size_t kUsualUsers = 5;
constexpr size_t kUsualFailures = 8;

std::string amount(const LimitReport& limit, uint64_t value) {
  return limit.unit == LimitUnit::Byte ? formatBytes(value) : formatCount(value);
}

std::string labelOf(const LimitReport& limit) {
  return limit.limit == "oom-kill" ? "the machine's RAM" : limit.limit;
}

std::string describeStatus(uint64_t status) {
  const char* const signal = status > 128 ? sigabbrev_np(static_cast<int>(status - 128)) : nullptr;
  return signal != nullptr ? fmt::format("died of SIG{}", signal)
                           : fmt::format("exited with {}", status);
}

std::string describeEnd(const FailureReport& failure) {
  const std::string times =
      failure.count == 1 ? "" : fmt::format("It happened {} times. ", formatCount(failure.count));
  const uint64_t status = failure.status.value_or(0);
  if (status == 0) return times + "The process went on, and ended well.";
  return times + "The process then " + describeStatus(status) + ".";
}

std::string headlineOf(const FailureReport& failure) {
  if (!failure.error)
    return fmt::format(
        "{} ({})",
        failure.call == "oom-kill" ? "killed for want of memory" : "its stack overflowed",
        failure.cause);
  const char* const error = strerrorname_np(static_cast<int>(*failure.error));
  return fmt::format("{} failed with {} ({})", describeCall(failure),
                     error != nullptr ? error : "an error", failure.cause);
}

void writeUsers(const FailureReport& failure, Page& page) {
  if (!failure.limit) return;
  Table table{{left("who uses it", 40), {"counted"}, {"resident"}}};
  const size_t shown = page.shown(failure.users.size(),
                                  kUsualUsers + (failure.users.size() == kUsualUsers + 1 ? 1 : 0));
  BudgetUser rest{counted(failure.users.size() - shown, "other"), 0, 0};
  const auto rowOf = [&](const BudgetUser& user) {
    return std::vector<std::string>{user.owner, amount(*failure.limit, user.amount),
                                    user.resident ? formatBytes(*user.resident) : ""};
  };
  for (const BudgetUser& user : std::span(failure.users).first(shown))
    table.rows.push_back(rowOf(user));
  for (const BudgetUser& user : std::span(failure.users).subspan(shown)) {
    rest.amount += user.amount;
    accumulate(rest.resident, user.resident);
  }
  if (rest.amount != 0) table.sums.push_back(rowOf(rest));
  page.table(table, "Who uses that limit");
}

void writeFailure(const FailureReport& failure, Page& page) {
  if (failure.systemCall && failure.systemCallBytes != failure.bytes &&
      failure.systemCallBytes.value_or(0) != 0) {
    page.paragraph(fmt::format("For that, {} asked the kernel by {} for {} bytes. {}", failure.call,
                               *failure.systemCall, formatCount(*failure.systemCallBytes),
                               failure.reason));
  } else {
    page.paragraph(failure.reason);
  }
  writeUsers(failure, page);
  for (const std::string& note : failure.notes) page.paragraph(note);
  writeStack(failure.thread, failure.stack, page);
  if (failure.call != "oom-kill") page.paragraph(describeEnd(failure));
  if (failure.remedies.empty()) return;
  page.paragraph(failure.remedies.size() == 1 ? "What to change:" : "What to change, any one of:");
  page.lines(failure.remedies, Tone::Strong);
}

void writeOtherFailures(const WhyReport& report, Page& page) {
  std::vector<FailureReport> others;
  std::map<std::array<std::string, 4>, size_t> positions;
  for (const FailureReport& failure : report.failures) {
    if (&failure == report.decisiveFailure()) continue;
    const auto [entry, isNew] = positions.try_emplace(
        {describeCall(failure), failure.cause, failure.program, enumName(failure.role)},
        others.size());
    if (isNew) {
      others.push_back(failure);
    } else {
      others[entry->second].count += failure.count;
    }
  }
  std::stable_partition(others.begin(), others.end(), [](const FailureReport& failure) {
    return failure.role != FailureRole::Harmless;
  });
  Table table{{left("other failures"), {"times"}, left("cause"), left("in", 15), left("")}};
  const size_t shown = page.shown(others.size(), kUsualFailures);
  for (const FailureReport& failure : std::span(others).first(shown)) {
    table.rows.push_back({describeCall(failure), formatCount(failure.count), failure.cause,
                          failure.program, enumName(failure.role)});
  }
  if (shown < others.size())
    table.sums.push_back({fmt::format("and {} more", others.size() - shown)});
  page.table(table, "Other failures");
}

std::string conclusionOfRun(const WhyReport& report, uint64_t status) {
  if (const FailureReport* failure = report.decisiveFailure()) return headlineOf(*failure);
  uint64_t probes = 0;
  for (const FailureReport& failure : report.failures) probes += failure.count;
  std::string verdict = report.complete ? "no allocation failed" : "no failure was explained";
  if (probes != 0) verdict += ", but for " + counted(probes, "harmless probe");
  if (status > 128) verdict += "; it " + describeStatus(status);
  return verdict;
}

std::string verdictOn(const RequestReport& request) {
  const std::string size = formatBytes(request.bytes);
  if (!request.wouldMap) return fmt::format("a core cannot tell whether {} could be had", size);
  if (!*request.wouldMap)
    return fmt::format("a request for {} would fail ({})", size, request.cause.value_or(""));
  if (request.wouldTouch == false)
    return fmt::format("{} would be granted, but could not all be touched ({})", size,
                       request.cause.value_or(""));
  return fmt::format("{} would be granted, and could be touched", size);
}

std::string conclusionOf(const WhyReport& report) {
  if (report.status) return conclusionOfRun(report, *report.status);
  if (report.request) return verdictOn(*report.request);
  if (report.death) return "it died of " + report.death->signal;
  if (report.occasion) return "saved at a failure";
  if (report.limits.empty()) return "the core records no fatal signal";
  const LimitReport& tightest = report.limits.front();
  return fmt::format("its tightest limit is {}, at {:.0f}%", labelOf(tightest),
                     100 * tightest.share());
}

void writeRun(const WhyReport& report, Page& page) {
  ReportHeader header = report;
  header.target.source = TargetKind::Process;
  if (report.decisiveFailure() == nullptr)
    return page.begin(header, conclusionOf(report),
                      report.status == 0U ? Tone::Good : Tone::Strong);
  const FailureReport& failure = *report.decisiveFailure();
  header.target.pid = failure.pid;
  header.target.program = failure.program;
  page.begin(header, conclusionOf(report), Tone::Bad);
  writeFailure(failure, page);
  writeOtherFailures(report, page);
  if (report.saved)
    page.paragraph(fmt::format("A snapshot from that moment is in {}.", *report.saved));
}

void writeLockedMemory(const WhyReport& report, Page& page) {
  const auto locked = std::ranges::find(report.limits, "rlimit-memlock", &LimitReport::limit);
  if (locked == report.limits.end() || locked->used < kMiB) return;
  page.paragraph(fmt::format(
      "{} is locked in RAM by mlock or mlockall. After mlockall(MCL_FUTURE), each new mapping is "
      "locked too: it becomes resident at once{}.",
      formatBytes(locked->used), locked->max ? ", and counts against rlimit-memlock" : ""));
}

// Only the latest are shown, as a failing loop records many that are alike.
void writeRecordedFailures(const WhyReport& report, Page& page) {
  constexpr size_t kUsualRecorded = 3;
  const size_t shown = page.shown(report.failures.size(), kUsualRecorded);
  for (const FailureReport& failure : std::span(report.failures).last(shown)) {
    Table table{
        {left(fmt::format("{} was refused {}, {}, in", failure.call,
                          failure.bytes ? formatBytes(*failure.bytes) : "an absurd size",
                          describeWhen(failure.ageNanoseconds.value_or(0), report.target)))}};
    for (std::string& line : describeStack(failure.stack, kUsualFrames, page))
      table.rows.push_back({std::move(line)});
    page.table(table, table.columns.front().title);
  }
  if (shown < report.failures.size())
    page.paragraph(
        fmt::format("--top shows {}.", counted(report.failures.size() - shown, "earlier failure")));
}

}  // namespace

void writeLimits(const WhyReport& report, Page& page) {
  Table table{{left("limit"), {"used"}, {"of"}, {"headroom"}, {""}, left("")}};
  std::vector<std::string> unlimited;
  for (const LimitReport& limit : report.limits) {
    if (!limit.max) {
      unlimited.push_back(limit.limit);
      continue;
    }
    table.rows.push_back({labelOf(limit), amount(limit, limit.used), amount(limit, *limit.max),
                          amount(limit, minus(*limit.max, limit.used)),
                          fmt::format("{:.0f}%", 100 * limit.share()),
                          bar(limit.used, *limit.max, 20)});
  }
  page.table(table, "Limits");
  std::string text = unlimited.empty() ? "" : fmt::format("Unlimited: {}. ", listed(unlimited));
  if (report.largestGap && !report.limits.empty())
    page.paragraph(text +
                   fmt::format("The largest free gap is {}.", formatBytes(*report.largestGap)));
}

std::string describeCall(const FailureReport& failure) {
  if (!failure.bytes || *failure.bytes == 0) return failure.call;
  return fmt::format("{} of {}", failure.call, formatBytes(*failure.bytes));
}

void write(const WhyReport& report, Page& page) {
  if (report.status) {
    writeRun(report, page);
    return page.end(report);
  }
  page.begin(report, conclusionOf(report));
  if (report.request && report.request->reason) page.paragraph(*report.request->reason);
  if (report.occasion) {
    page.paragraph(report.occasion->text);
    writeStack(report.occasion->thread, report.occasion->stack, page);
  }
  writeCrash(report.death, report.damage, page);
  writeRecordedFailures(report, page);
  writeLimits(report, page);
  writeLockedMemory(report, page);
  for (const std::string& inference : report.inferences) page.paragraph("Inferred: " + inference);
  page.end(report);
}

}  // namespace memwalk::text
