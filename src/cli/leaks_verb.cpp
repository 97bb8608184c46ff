#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/inquiry.hpp"
#include "cli/saved_report.hpp"
#include "inspect/leaks/baseline.hpp"
#include "inspect/leaks_question.hpp"

namespace memwalk::cli {
namespace {

using Kinds = std::set<LeakKind>;

const LeakKindInfo& infoOf(LeakKind kind) { return kLeakKinds.at(static_cast<size_t>(kind)); }

Kinds kindsOption(const Invocation& invocation, const std::string& option, Kinds otherwise) {
  if (!invocation.has(option)) return otherwise;
  const std::string text = lowercase(invocation.text(option));
  if (text == "none") return {};
  if (text == "all")
    return {LeakKind::Definite, LeakKind::Indirect, LeakKind::Possible, LeakKind::Reachable};
  Kinds kinds;
  std::string_view rest = text;
  do {
    const auto* kind =
        std::ranges::find(kLeakKinds, trimmed(takeUntil(rest, ',')), &LeakKindInfo::name);
    if (kind == kLeakKinds.end()) {
      throw UsageError(
          "{} takes all, none, or a list of definite, indirect, possible, reachable, garbage and "
          "intentional, not '{}'.",
          option, text);
    }
    kinds.insert(static_cast<LeakKind>(kind - kLeakKinds.begin()));
  } while (!rest.empty());
  return kinds;
}

void requireNotOverwritten(const std::string& input, const Invocation& invocation) {
  std::error_code ignored;
  if (std::filesystem::equivalent(input, invocation.text("--output"), ignored))
    throw UsageError("-o would overwrite {}, which this check reads. Choose another name.", input);
}

std::vector<Suppression> loadSuppressions(const Invocation& invocation) {
  constexpr uint64_t kLargestFile = 64 * kMiB;
  std::vector<Suppression> rules;
  for (const std::string& path : invocation.values("--suppressions")) {
    requireNotOverwritten(path, invocation);
    if (File::open(path).size() > kLargestFile)
      throw Error("{} is larger than {}, and no suppression file.", path,
                  formatBytes(kLargestFile));
    const std::optional<std::string> text = readFile(path);
    if (!text) throw Error("cannot read {}: {}.", path, errnoText(errno));
    std::ranges::move(parseSuppressions(*text, path), std::back_inserter(rules));
  }
  return rules;
}

std::optional<LeaksReport> loadBaseline(const Invocation& invocation) {
  if (!invocation.has("--baseline")) return std::nullopt;
  if (invocation.text("--by") == "size")
    throw UsageError("--baseline compares types. Leave out --by size.");
  const std::string path = invocation.text("--baseline");
  requireNotOverwritten(path, invocation);
  Report report = loadReport(path);
  auto* leaks = std::get_if<LeaksReport>(&report);
  if (leaks == nullptr)
    throw Error("{} is no leaks report. Save a baseline with: memwalk leaks -o FILE.json", path);
  requireComparable(*leaks, path);
  return std::move(*leaks);
}

class LeakCheck {
 public:
  explicit LeakCheck(const Invocation& invocation)
      : invocation_(invocation),
        gate_(invocation.number("--error-exitcode", 1, 255)),
        failing_(kindsOption(invocation, "--fail-on", {LeakKind::Definite})),
        question_{.byType = invocation.text("--by", "type") == "type",
                  .withHanging = true,
                  .withContents = invocation.has("--show-contents"),
                  .suppressions = loadSuppressions(invocation)},
        baseline_(loadBaseline(invocation)),
        children_(invocation.text("--children", "ignore")) {
    for (const char* option : {"--children", "--no-stacks"}) {
      if (invocation.has(option) && !invocation.command)
        throw UsageError("{} is for a command that follows --. Leave it out.", option);
    }
    if (!gate_ && (invocation.has("--fail-on") || children_ == "fail")) gate_ = 1;
    if (!choosesKinds()) return;
    shown_ = kindsOption(invocation, "--show", {LeakKind::Definite, LeakKind::Possible});
    // What fails a gate is shown too, unless nothing is to be.
    if (gate_ && !shown_.empty()) shown_.insert(failing_.begin(), failing_.end());
    question_.listed = shown_;
    if (baseline_) question_.listed.insert(failing_.begin(), failing_.end());
  }

  int run() {
    Inquiry inquiry(invocation_);
    inquiry.subjectOptions.wantsTeardown = true;
    inquiry.subjectOptions.recordsStacks = !invocation_.has("--no-stacks");
    watchChildren(inquiry.subjectOptions);
    inquiry.unmetOption = [&](const Report& saved) {
      return unmetOption(std::get<LeaksReport>(saved));
    };
    inquiry.finish = [&](Report& report) { return finish(std::get<LeaksReport>(report)); };
    const std::optional<Report> report =
        inquiry.run([&](const auto& subject) { return withChildren(question_.answer(*subject)); });
    if (!report) return inquiry.exitStatus(gate_ ? kUnchecked : kNoAnswer);
    return inquiry.exitStatus(gate_ ? status_ : 0);
  }

 private:
  void watchChildren(SubjectOptions& options) {
    if (invocation_.text("--children") == "ignore") return;
    options.onChildMissed = [&](const std::string& why) { missedChildren_.push_back(why); };
    if (children_ == "ignore") return;
    options.onChild = [&](const Subject& child) {
      childReports_.push_back(question_.answer(child));
    };
  }

  LeaksReport withChildren(LeaksReport report) {
    report.children = std::move(childReports_);
    std::ranges::copy(missedChildren_, std::back_inserter(report.warnings));
    if (children_ == "fail" && !missedChildren_.empty()) report.complete = false;
    return report;
  }

  bool choosesKinds() const { return invocation_.has("--show") || invocation_.has("--fail-on"); }

  std::optional<std::string> unmetOption(const LeaksReport& saved) const {
    if (invocation_.text("--by", saved.by) != saved.by) return "--by " + invocation_.text("--by");
    if (!question_.suppressions.empty()) return "--suppressions";
    if (question_.withContents && !saved.groups.empty() && !saved.groups.front().contents)
      return "--show-contents";
    for (const LeakKind kind : choosesKinds() ? question_.listed : Kinds()) {
      if (!saved.lists(infoOf(kind))) return fmt::format("--show {}", nameOf(kind));
    }
    if (baseline_) requireComparable(saved, invocation_.target.value_or(""));
    return std::nullopt;
  }

  void markNew(LeaksReport& report) const {
    if (baseline_) compareWithBaseline(report, *baseline_);
    for (LeaksReport& child : report.children) markNew(child);
  }

  void select(LeaksReport& report) const {
    if (choosesKinds()) {
      std::vector<std::string>& shown = report.shown.emplace();
      for (const LeakKind kind : shown_) shown.emplace_back(nameOf(kind));
      std::erase_if(report.groups, [&](const LeakGroup& group) {
        return std::ranges::count(shown, group.kind) == 0;
      });
    }
    for (LeaksReport& child : report.children) select(child);
  }

  // Returns whether the report is to be written.
  bool finish(LeaksReport& report) {
    markNew(report);
    status_ = statusOf(report, children_ == "fail");
    const bool allPass = statusOf(report, true) == 0;
    select(report);
    const bool isToTerminal = invocation_.text("--output", "-") == "-";
    return report.death || !(invocation_.has("--quiet") && isToTerminal && allPass);
  }

  bool fails(const LeaksReport& report) const {
    return std::ranges::any_of(
        failing_, [&](LeakKind kind) { return report.newOf(infoOf(kind)).blocks != 0; });
  }

  // A gate must never pass unchecked.
  int statusOf(const LeaksReport& report, bool withChildren) const {
    const auto anyIs = [&](auto test) {
      return test(report) || (withChildren && std::ranges::any_of(report.children, test));
    };
    if (anyIs([&](const LeaksReport& each) { return fails(each); }))
      return static_cast<int>(gate_.value_or(1));
    return anyIs([](const LeaksReport& each) { return !each.complete; }) ? kUnchecked : 0;
  }

  const Invocation& invocation_;
  std::optional<uint64_t> gate_;
  Kinds failing_;
  Kinds shown_;
  int status_ = 0;
  LeaksQuestion question_;
  std::optional<LeaksReport> baseline_;
  std::string children_;
  std::vector<LeaksReport> childReports_;
  std::vector<std::string> missedChildren_;
};

int runLeaks(const Invocation& given) {
  Invocation invocation = given;
  if (given.has("--gen-suppressions")) {
    if (given.has("--format") || given.has("--json"))
      throw UsageError("--gen-suppressions is a format of its own. Leave out --format and --json.");
    invocation.options["--format"] = "suppressions";
  }
  return LeakCheck(invocation).run();
}

}  // namespace

Verb leaksVerb() {
  return {
      .name = "leaks",
      .summary = "What is lost, and what is merely kept",
      .examples =
          "  memwalk leaks 4121                             a running process\n"
          "  memwalk leaks core.4121.zst                    a core, as systemd stores it\n"
          "  memwalk leaks --error-exitcode 3 -- ./tests    a gate for CI\n"
          "  memwalk leaks 4121 --baseline old.json         what is new since that report\n",
      .options = Inquiry::options({
          {"--by",
           "KEY",
           "Group by type, which is the default, or by size. Recorded stacks divide either",
           {"type", "size"}},
          {"--show", "KINDS",
           "List these: all, none, or some of definite,indirect,possible,reachable"},
          Inquiry::contentsOption(),
          {"--error-exitcode", "N",
           "Exit with N if anything is definitely lost, and with 125 if the check was incomplete"},
          {"--fail-on", "KINDS",
           "Fail on these kinds in place of definite: with 1, or --error-exitcode"},
          {"--quiet", "", "Print nothing if the check is complete and nothing fails it"},
          {.name = "--suppressions",
           .valueName = "FILE",
           .help = "Set aside what these rules match: type:, size:, module:, Valgrind's or "
                   "LeakSanitizer's. May be repeated",
           .repeats = true},
          {"--gen-suppressions", "", "In place of the report, write a rule for each leak"},
          {"--jit-log", "FILE", "Name JIT code in stacks by this log, jitdump or perf map"},
          {"--no-stacks", "", "Do not record where a command allocates its blocks"},
          {"--children",
           "POLICY",
           "Whether to report a command's descendants too, fail on them as well, or ignore them, "
           "as is the default. They are waited for, and cannot be traced by others",
           {"report", "fail", "ignore"}},
          {"--baseline", "REPORT.json",
           "Mark the leaks that this report lacks, and fail on those alone"},
      }),
      .run = runLeaks,
  };
}

}  // namespace memwalk::cli
