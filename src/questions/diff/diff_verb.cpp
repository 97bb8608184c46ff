#include "questions/diff/diff_verb.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "questions/diff/diff_sides.hpp"
#include "verb/progress_line.hpp"
#include "verb/saved_report.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

DiffSide sideNamed(const std::string& word, const Invocation& invocation) {
  DiffSide side{word, resolveTarget(word)};
  if (const auto* file = std::get_if<SavedReportSpec>(&side.spec))
    side.saved = loadReport(file->path, invocation.reportTypes);
  return side;
}

int runDiff(const Invocation& invocation) {
  if (invocation.operands.empty() && invocation.target && !invocation.command) {
    const DiffSide only = sideNamed(*invocation.target, invocation);
    if (const auto* saved = only.savedAs<DiffReport>()) {
      Output(invocation, "--output").write(*saved);
      return 0;
    }
  }
  if (!invocation.target || invocation.operands.empty() || invocation.command)
    throw UsageError("name two targets or saved reports, as in: memwalk diff before.json 4121");
  const DiffSide before = sideNamed(*invocation.target, invocation);
  const DiffSide after = sideNamed(invocation.operands.front(), invocation);

  // The options for a running process are checked against the side that is one.
  Invocation processFirst = invocation;
  if (isRunning(after.spec)) std::swap(*processFirst.target, processFirst.operands.front());
  VerbContext context(processFirst);
  if (isRunning(context.spec())) volunteerForOomKiller();

  context.output().write([&] {
    const ProgressLine progress;
    return compareSides(before, after, invocation.text("--by"), context.options());
  }());
  return 0;
}

}  // namespace

Verb diffVerb() {
  return {
      .name = "diff",
      .summary = "What grew between two targets or saved reports",
      .examples =
          "  memwalk diff monday.core 4121              which types grew since a snapshot\n"
          "  memwalk diff a.core b.core --by retainer   which roots keep more alive\n"
          "  memwalk diff a.core b.core --by mapping    a leak of mmap, or of threads\n"
          "  memwalk diff v1.json v2.json               two saved heap --by type reports\n",
      .options = targetOptions({
          {"--by", "KEY",
           fmt::format("Group by one of {}. The default is stack after memwalk run, holder where "
                       "the program's own names lead to most of the heap, and else type",
                       listed(totalsGroupingNames())),
           totalsGroupingNames()},
      }),
      .run = runDiff,
      .footer =
          "BEFORE and AFTER are each a pid, a process name, a service such as unit:NAME, a\n"
          "core, a snapshot, or the JSON report of heap, map or leaks.\nThey may be of different "
          "runs.",
      .usage = "BEFORE AFTER",
      .moreOperands = 1,
      .reports = {&DiffReport::reportType()},
      .takesService = true,
  };
}

}  // namespace memwalk::cli
