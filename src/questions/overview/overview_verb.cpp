#include "questions/overview/overview_verb.hpp"

#include "analysis/crash/damage_diagnosis.hpp"
#include "questions/overview/charts.hpp"
#include "questions/overview/overview_question.hpp"
#include "questions/overview/service_overview.hpp"
#include "target/live/accounts/accounts.hpp"
#include "target/live/exec_retry.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

constexpr auto kUsualLongestPause = std::chrono::seconds(1);

int answerInFull(VerbContext& context) {
  const std::string name = context.targetArguments();
  return context.answer([&](const auto& analysis) {
    OverviewReport report = answerOverview(*analysis, name);
    if (context.showsContents()) addOverwrittenBytes(*analysis, report.damage);
    if (context.output().need() == Format::Need::Charts) report.charts = makeCharts(*analysis);
    return report;
  });
}

// Falls back to what /proc says if copying the process would need too long a pause.
int answerForProcess(pid_t pid, bool quick, VerbContext& context) {
  Target outline;
  retryAcrossExec(pid, [&] {
    outline = outlineProcess(pid, Detail::Smaps);
    addLimits(requireLivingThread(pid), outline);
    addAccounts(requireLivingThread(pid), outline);
    if (context.options().pause.fork && !quick) requireForkable(outline);
  });
  OverviewReport report = answerOverviewFromOutside(outline, context.targetArguments());
  if (!quick) {
    context.output().writeOpening([&](text::Page& page) { text::writeOpening(report, page); },
                                  report.total.resident.value_or(0));
    try {
      return answerInFull(context);
    } catch (const PauseTooLong& reason) {
      report.complete = false;
      report.warn(fmt::format("The heap was not walked: {}", reason.what()));
      report.pauseNanoseconds = reason.paused().count();
    }
  }
  context.output().write(report);
  return 0;
}

int runOverview(const Invocation& invocation) {
  VerbContext context(invocation);
  AnalysisOptions& options = context.options();
  options.copy.detail = Detail::Smaps;
  if (!invocation.has("--max-pause")) options.pause.longest = kUsualLongestPause;
  if (const auto* process = std::get_if<ProcessSpec>(&context.spec())) {
    return answerForProcess(process->pid, invocation.has("--quick"), context);
  }
  if (std::holds_alternative<ServiceSpec>(context.spec())) {
    return context.answer({}, [&](const ServiceSpec& service) {
      return answerServiceOverview(
          service, invocation.has("--quick") ? std::nullopt : std::optional(options));
    });
  }
  if (invocation.has("--quick"))
    throw UsageError(
        "--quick spares a running process its pause, and this target is none. Leave it out.");
  return answerInFull(context);
}

}  // namespace

Verb overviewVerb() {
  return {
      .name = "overview",
      .summary = "What holds the memory, and what to change. The default",
      .examples =
          "  memwalk 4121                  the cause, from a pause of at most a second\n"
          "  memwalk 4121 --quick          only what /proc shows, with no pause\n"
          "  memwalk redis --max-pause 5s  for a process too large to copy in a second\n"
          "  memwalk tree:4121             a process and its descendants, as one service\n"
          "  memwalk unit:nginx --quick    a unit, and its cgroup's memory use\n",
      .options = targetOptions({
          {"--quick", "", "Do not pause the process or walk its heap"},
          {"--show-contents", "",
           "Show the bytes that damaged the heap, and repeat a command's arguments in what to do "
           "next. They may be secrets"},
          {"--jit-log", "FILE", "Name JIT code in a crash by this log, jitdump or perf map"},
      }),
      .run = runOverview,
      .reports = {&OverviewReport::reportType()},
      .showsAnySavedReport = true,
      .takesService = true,
  };
}

}  // namespace memwalk::cli
