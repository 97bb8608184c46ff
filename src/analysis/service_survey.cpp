#include "analysis/service_survey.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/process_text.hpp"
#include "target/live/access.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {

std::shared_ptr<const Analysis> examineMember(const Member& member,
                                              const AnalysisOptions& options) {
  std::optional<int> noStatus;
  auto analysis = examine(ProcessSpec{member.pid}, options, noStatus);
  // A process that is killed during the pause leaves half a copy.
  if (!analysis->target().caveats.complete && !hasMemory(member.pid)) failExited(member.pid);
  return analysis;
}

ServiceSurvey::ServiceSurvey(const ServiceSpec& service)
    : service_(service), members_(findMembers(service.selectors)) {}

std::optional<CgroupPath> ServiceSurvey::cgroup() const {
  if (const CgroupPath* named = service_.cgroup()) return *named;
  std::optional<std::string> common;
  pid_t example = 0;
  for (const Member& member : members()) {
    const std::optional<std::string> groups = readFile(procPath(member.pid, "cgroup"));
    if (!groups) continue;
    if (common && common != groups) return std::nullopt;
    common = groups;
    example = member.pid;
  }
  return common ? CgroupPath::of(example) : std::nullopt;
}

std::vector<Member> ServiceSurvey::unread() const {
  std::vector<Member> found;
  found.reserve(unread_.size());
  for (const Failure& failure : unread_) found.push_back(failure.member);
  return found;
}

void ServiceSurvey::visit(const Look& look) {
  for (const Member& member : members()) {
    try {
      record(look(member), member);
    } catch (const ProcessExited&) {
      members_.exited.push_back(member.pid);
    } catch (const Error& error) {
      if (const auto* tooLong = dynamic_cast<const PauseTooLong*>(&error))
        longestPause_ = std::max(longestPause_, tooLong->paused());
      if (hasMemory(member.pid)) {
        unread_.push_back({member, error.what()});
      } else {
        members_.exited.push_back(member.pid);
      }
    }
  }
}

void ServiceSurvey::examineEach(const AnalysisOptions& options, const Question& question) {
  SeenPages seen;
  visit([&](const Member& member) {
    const std::shared_ptr<const Analysis> analysis = examineMember(member, options);
    ReportHeader header = question(analysis);
    const Target& target = analysis->target();
    if (target.pages) noteInherited(target, seen.add(target, *target.pages));
    return header;
  });
}

void ServiceSurvey::noteInherited(const Target& target, const RepeatedPages& repeated) {
  if (!target.pages) return;
  inheritedBytes_ += repeated.inherited.bytes();
  for (const PageRun& run : *target.pages)
    anonymousBytes_ += run.state == PageState::File ? 0 : run.range.size();
}

void ServiceSurvey::noteUnwalked(const Member& member, const Error& reason) {
  unwalked_.push_back({member, reason.what()});
}

void ServiceSurvey::record(const ReportHeader& answer, const Member& member) {
  if (!sum_) {
    sum_.emplace().target = {.program = answer.target.program, .arch = answer.target.arch};
    sum_->target.pids.emplace();
  }
  sum_->target.pids->push_back(member.pid);
  sum_->complete = sum_->complete && answer.complete;
  longestPause_ =
      std::max(longestPause_, std::chrono::nanoseconds(answer.pauseNanoseconds.value_or(0)));
  for (const Warning& warning : answer.warnings) {
    auto same = std::ranges::find(warnings_, warning, &SharedWarning::warning);
    if (same == warnings_.end()) same = warnings_.insert(same, {warning});
    same->isOfIncompleteAnswer = same->isOfIncompleteAnswer || !answer.complete;
    same->pids.push_back(member.pid);
  }
}

void ServiceSurvey::requireAnswer() const {
  if (sum_) return;
  if (!unread_.empty()) throw Error("{}", unread_.front().reason);
  if (members_.hidden != 0) {
    throw Error("the processes of {} are in another pid namespace. Run memwalk on the host.",
                service_.words);
  }
  throw Error("{} has no running process{}.", service_.words, members().empty() ? "" : " any more");
}

void ServiceSurvey::addFailures(const std::vector<Failure>& failures, std::string_view what,
                                ReportHeader& header) {
  if (failures.empty()) return;
  std::vector<uint64_t> pids;
  pids.reserve(failures.size());
  for (const Failure& failure : failures) pids.push_back(failure.member.pid);
  header.incomplete(
      fmt::format("{} {}{} {}", what, text::listPids(pids),
                  pids.size() == 1 ? ":" : ". For example:", failures.front().reason));
}

void ServiceSurvey::addWarningsOfProcesses(ReportHeader& header) const {
  constexpr size_t kMostWarnings = 8;
  std::vector<SharedWarning> warnings = warnings_;
  std::ranges::stable_sort(warnings, std::greater(), &SharedWarning::isOfIncompleteAnswer);
  const size_t shown = std::min(warnings.size(), kMostWarnings);
  for (const SharedWarning& each : std::span(warnings).first(shown)) {
    header.warn(fmt::format("In {}: {}", text::listPids(each.pids), each.warning.text));
  }
  if (shown == warnings.size()) return;
  header.warn(fmt::format("{} left out. Give memwalk one pid, such as {}, to see its own.",
                          counted(warnings.size() - shown, "more warning"),
                          warnings[shown].pids.front()));
}

ReportHeader ServiceSurvey::header() const {
  ReportHeader header = sum_.value_or(ReportHeader());
  header.target.source = TargetKind::Service;
  header.pauseNanoseconds = longestPause_.count();
  header.target.service = service_.words;
  std::ranges::sort(header.target.pids ? *header.target.pids : header.target.pids.emplace());

  addFailures(unread_, "It leaves out", header);
  addFailures(unwalked_, "It lacks the heap of", header);
  if (members_.hidden != 0) {
    header.incomplete(
        fmt::format("It leaves out {} in another pid namespace. Run memwalk on the host.",
                    text::countProcesses(members_.hidden)));
  }
  addWarningsOfProcesses(header);
  if (!members_.exited.empty()) {
    header.warn(fmt::format("It leaves out {}, which exited before being read.",
                            text::listPids({members_.exited.begin(), members_.exited.end()})));
  }
  if (inheritedBytes_ > std::max(kMiB, anonymousBytes_ / 10)) {
    header.warn(fmt::format(
        "These sums count a block that was inherited by fork in each process that has it. {} of "
        "their {} is such repeats of pages that are still shared. memwalk {} counts each page "
        "once.",
        formatBytes(inheritedBytes_), formatBytes(anonymousBytes_), service_.words));
  }
  return header;
}

}  // namespace memwalk
