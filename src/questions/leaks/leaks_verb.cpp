#include "questions/leaks/leaks_verb.hpp"

#include <filesystem>
#include <iostream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "questions/leaks/baseline.hpp"
#include "questions/leaks/leak_policy.hpp"
#include "questions/leaks/lsan_settings.hpp"
#include "questions/leaks/requested_check.hpp"
#include "questions/leaks/service_leaks.hpp"
#include "verb/saved_report.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

std::optional<LeakKinds> kindsOption(const Invocation& invocation, const std::string& option) {
  if (!invocation.has(option)) return std::nullopt;
  const std::string text = lowercase(invocation.text(option));
  if (text == "none") return LeakKinds();
  if (text == "all")
    return LeakKinds{LeakKind::Definite, LeakKind::Indirect, LeakKind::Possible,
                     LeakKind::Reachable};
  LeakKinds kinds;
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

std::vector<Suppression> loadSuppressions(const Invocation& invocation, const LsanOptions& lsan) {
  std::vector<std::string> paths = invocation.values("--suppressions");
  if (!lsan.suppressions.empty()) paths.push_back(lsan.suppressions);
  std::vector<Suppression> rules;
  for (const std::string& path : paths) {
    requireNotOverwritten(path, invocation);
    std::ranges::move(readSuppressions(path), std::back_inserter(rules));
  }
  return rules;
}

std::optional<LeaksReport> loadBaseline(const Invocation& invocation) {
  if (!invocation.has("--baseline")) return std::nullopt;
  if (invocation.text("--by") == "size")
    throw UsageError("--baseline compares types. Leave out --by size.");
  const std::string path = invocation.text("--baseline");
  requireNotOverwritten(path, invocation);
  Report report = loadReport(path, invocation.reportTypes);
  auto* leaks = report.as<LeaksReport>();
  if (leaks == nullptr)
    throw Error("{} is no leaks report. Save a baseline with: memwalk leaks -o FILE.json", path);
  requireComparable(*leaks, path);
  return std::move(*leaks);
}

ChildPolicy childPolicyOf(const Invocation& invocation) {
  const std::string name = invocation.text("--children");
  return name == "fail"     ? ChildPolicy::Fail
         : name == "report" ? ChildPolicy::Report
         : name == "ignore" ? ChildPolicy::Ignore
                            : ChildPolicy::Mention;
}

// The option, if any, that asks for something which the saved report lacks.
std::optional<std::string> unmetOption(const Invocation& invocation, const LeaksQuestion& question,
                                       const LeakPolicy& policy, const LeaksReport& saved) {
  if (invocation.text("--by", saved.by) != saved.by) return "--by " + invocation.text("--by");
  if (!question.suppressions.empty()) return "--suppressions";
  if (question.withContents && !saved.groups.empty() && !saved.groups.front().contents)
    return "--show-contents";
  for (const LeakKind kind : policy.neededKinds().value_or(LeakKinds())) {
    if (!saved.lists(infoOf(kind))) return fmt::format("--show {}", nameOf(kind));
  }
  return std::nullopt;
}

// GObject holds some blocks past a header, and tells only Valgrind so. A gate that was set up for
// Valgrind fails on what is possibly lost, and must not fail on those.
void addRulesForGObject(const Analysis& analysis, std::vector<Suppression>& rules) {
  constexpr std::string_view kRules =
      "{\nGObject's fundamental types\nMemcheck:Leak\nmatch-leak-kinds: possible\n"
      "fun:calloc\nfun:g_malloc0\nobj:*/libgobject-2.0.so*\n...\nobj:*/ld-*\n}\n"
      "{\nGObject's private data\nMemcheck:Leak\nmatch-leak-kinds: possible\n"
      "...\nfun:g_slice_alloc0\nfun:g_type_create_instance\n}\n";
  if (analysis.stacks() != nullptr &&
      analysis.program().findModule("g_type_create_instance") != nullptr)
    std::ranges::move(parseSuppressions(kRules, "memwalk"), std::back_inserter(rules));
}

// An error must not end the command. The check at its exit meets the same one, and reports it.
CheckAnswer answerRequestedCheck(const Analysis& analysis, const LeaksQuestion& question,
                                 const LeakPolicy& policy, std::optional<uint64_t> errorStatus) {
  try {
    if (!errorStatus && question.withRulesOfProgram)
      errorStatus = LsanOptions::ofProgram(analysis.annotations()).exitStatus;
    RequestedCheck check = runRequestedCheck(analysis, question, policy, errorStatus);
    if (check.report) {
      check.report->target.source = TargetKind::Process;
      Report(std::move(*check.report)).write(kText, {}, std::clog);
      std::clog.flush();
    }
    return check.answer;
  } catch (const Error& error) {
    complain(error.what());
    return {};
  }
}

int runLeakCheck(const Invocation& invocation) {
  // In Valgrind's place, memwalk ignores what Valgrind would: above all, detect_leaks=0.
  const bool isAsValgrind = invocation.text("--format").starts_with("valgrind");
  const bool heedsLsan = invocation.command && !isAsValgrind;
  const LsanOptions lsan = heedsLsan ? LsanOptions::ofEnvironment() : LsanOptions();
  std::optional<uint64_t> errorStatus = invocation.number("--error-exitcode", 1, 255);
  if (!errorStatus) errorStatus = lsan.exitStatus;
  LeaksQuestion question{.byType = invocation.text("--by", "type") == "type",
                         .withHanging = true,
                         .withContents = invocation.has("--show-contents"),
                         .withShapeNames = invocation.has("--baseline"),
                         .withUnservedRequests = true,
                         .withRulesOfProgram = heedsLsan,
                         .suppressions = loadSuppressions(invocation, lsan)};
  LeakPolicy policy{.wantsGate = errorStatus.value_or(0) != 0,
                    .failOn = kindsOption(invocation, "--fail-on"),
                    .show = kindsOption(invocation, "--show"),
                    .children = childPolicyOf(invocation),
                    .baseline = loadBaseline(invocation)};
  question.listed = policy.neededKinds().value_or(question.listed);
  for (const char* option : {"--children", "--no-stacks"}) {
    if (invocation.has(option) && !invocation.command)
      throw UsageError("{} is for a command that follows --. Leave it out.", option);
  }

  VerbContext context(invocation);
  context.options().wantsTeardown = true;
  context.options().recordsStacks = !invocation.has("--no-stacks");
  context.options().onCheckRequest = [&](const Analysis& analysis) {
    return answerRequestedCheck(analysis, question, policy, errorStatus);
  };
  ChildChecks children(policy.children, question, context.options());
  if (const auto* saved = context.saved<LeaksReport>()) {
    if (const auto option = unmetOption(invocation, question, policy, *saved))
      context.refuseSaved(*option);
    if (policy.baseline) requireComparable(*saved, invocation.target.value_or(""));
  }

  const auto check = [&] {
    Report report = context.ask(
        [&](const auto& analysis) {
          if (!errorStatus && heedsLsan) {
            errorStatus = LsanOptions::ofProgram(analysis->annotations()).exitStatus;
            policy.wantsGate = errorStatus.value_or(0) != 0;
          }
          if (invocation.command && isAsValgrind)
            addRulesForGObject(*analysis, question.suppressions);
          return children.addTo(question.answer(*analysis));
        },
        [&](const ServiceSpec& service) {
          return answerServiceLeaks(question, service, context.options());
        });
    const LeakVerdict verdict = policy.apply(*report.as<LeaksReport>());
    const bool isQuiet = invocation.has("--quiet") && invocation.text("--output", "-") == "-";
    if (!isQuiet || !verdict.isAllClear) context.write(std::move(report));

    if (!policy.isGate() || verdict.gate == GateResult::Pass) return 0;
    if (verdict.gate == GateResult::Unchecked) return kUnchecked;
    return std::max(static_cast<int>(errorStatus.value_or(0)), 1);
  };
  return context.exitStatusOf(check, policy.isGate() ? kUnchecked : kNoAnswer);
}

int runLeaks(const Invocation& given) {
  Invocation invocation = given;
  if (given.has("--gen-suppressions")) {
    if (given.has("--format") || given.has("--json"))
      throw UsageError("--gen-suppressions is a format of its own. Leave out --format and --json.");
    invocation.options["--format"] = "suppressions";
  }
  return runLeakCheck(invocation);
}

}  // namespace

Verb leaksVerb() {
  return {
      .name = "leaks",
      .summary = "What is lost, and what is merely kept",
      .examples =
          "  memwalk leaks 4121                             a running process\n"
          "  memwalk leaks unit:php-fpm                     all the processes of a service\n"
          "  memwalk leaks core.4121.zst                    a core, as systemd stores it\n"
          "  memwalk leaks --error-exitcode 3 -- ./tests    a gate for CI\n"
          "  memwalk leaks 4121 --baseline old.json         what is new since that report\n",
      .options = targetOptions({
          {"--by",
           "KEY",
           "Group by type, which is the default, or by size. Recorded stacks split each group",
           {"type", "size"}},
          {"--show", "KINDS",
           "List these: all, none, or some of definite,indirect,possible,reachable"},
          contentsOption(),
          {"--error-exitcode", "N",
           "Exit with N if anything is definitely lost, and with 125 if the check was incomplete"},
          {"--fail-on", "KINDS",
           "Fail on these kinds in place of definite. The status is 1, or --error-exitcode's"},
          {"--quiet", "", "Print nothing if the check is complete and nothing fails it"},
          {.name = "--suppressions",
           .valueName = "FILE",
           .help = "Suppress what these rules match: type:, size:, module:, Valgrind's or "
                   "LeakSanitizer's. May be repeated",
           .repeats = true},
          {"--gen-suppressions", "", "In place of the report, write a rule for each leak"},
          {"--jit-log", "FILE", "Name JIT code in stacks by this log, jitdump or perf map"},
          {"--no-stacks", "", "Do not record where a command allocates its blocks"},
          {"--children",
           "POLICY",
           "What to do about a command's descendants: ignore (the default), report, or fail on "
           "their leaks too. They are waited for, and cannot be traced by others",
           {"report", "fail", "ignore"}},
          {"--baseline", "REPORT.json",
           "Mark the leaks that this report lacks, and fail on those alone"},
      }),
      .run = runLeaks,
      .reports = {&LeaksReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
