#include "explore/explore_verb.hpp"

#include "base/error.hpp"
#include "explore/event_loop.hpp"
#include "explore/terminal/terminal.hpp"
#include "verb/progress_line.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

int runExplore(const Invocation& invocation) {
  VerbContext context(invocation);
  if (std::holds_alternative<SavedReportSpec>(context.spec())) {
    throw UsageError(
        "a saved report holds no blocks. Name a process or a core, or to see the report, run: "
        "memwalk {}",
        wordsFor(context.spec()));
  }
  explore::Terminal::require();

  AnalysisOptions& options = context.options();
  options.copy.detail = Detail::Smaps;
  options.recordsStacks = true;
  if (isRunning(context.spec())) volunteerForOomKiller();
  explore::Session session(context.spec(), context.targetArguments(), options,
                           {invocation.has("--include-dontdump"), options.walk});

  // The first look comes before the screen, as a command may use the terminal itself.
  std::optional<int> commandStatus;
  explore::Subject subject;
  try {
    const ProgressLine progress;
    subject = session.begin(commandStatus);
  } catch (const Error& error) {
    if (commandStatus.value_or(0) == 0) throw;
    complain(error.what());
    return *commandStatus;
  }
  explore::exploreAndExit(session, std::move(subject), context.showsContents(),
                          commandStatus.value_or(0));
}

// It writes no report.
std::vector<Option> exploreOptions() {
  std::vector<Option> options = targetOptions({
      {"--show-contents", "", "Begin with the blocks' contents shown, which may be secrets"},
      dontDumpOption(),
      {"--jit-log", "FILE", "Name JIT code by this log, jitdump or perf map"},
  });
  for (const Option& ofOutput : Output::options(Output::usualDestination()))
    std::erase_if(options, [&](const Option& option) { return option.name == ofOutput.name; });
  return options;
}

}  // namespace

Verb exploreVerb() {
  return {
      .name = "explore",
      .summary = "Browse holders, blocks, leaks and the map in the terminal",
      .examples =
          "  memwalk explore 4121          one pause, then many questions; ? shows keys\n"
          "  memwalk explore core.4121     a core or a snapshot\n"
          "  memwalk explore unit:nginx    a service's processes: enter one to explore it\n"
          "  memwalk explore -- ./tests    a command as it exits, with stacks\n",
      .options = exploreOptions(),
      .run = runExplore,
      .reports = {&OverviewReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
