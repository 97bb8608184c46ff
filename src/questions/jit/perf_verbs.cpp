#include <unistd.h>

#include "base/error.hpp"
#include "launch/jit_recording.hpp"
#include "questions/jit/dump_files.hpp"
#include "questions/jit/jit_verbs.hpp"
#include "questions/jit/log_verbs.hpp"
#include "questions/jit/profile_question.hpp"
#include "verb/output.hpp"
#include "verb/progress_line.hpp"
#include "verb/saved_report.hpp"

namespace memwalk::cli {
namespace {

std::string perfDataOf(const Invocation& invocation) {
  if (!invocation.operands.empty()) return invocation.operands.front();
  std::string beside = invocation.target.value_or("") + kPerfDataSuffix;
  if (access(beside.c_str(), F_OK) == 0) return beside;
  throw UsageError("name perf's file after the log, as in memwalk jit report app.jit perf.data.");
}

JitProfileReport profileOf(const Invocation& invocation) {
  const ProgressLine progress;
  const jit::CodeLog log = openCodeLog(invocation);
  return answerJitProfile(log, perfDataOf(invocation), wantedPid(invocation, log),
                          invocation.has("--samples"));
}

int runJitReport(const Invocation& invocation) {
  const Output output(invocation, "--output");
  const std::optional<Report> saved = loadIfSavedReport(invocation);
  const Report report = saved ? *saved : Report(profileOf(invocation));
  const auto* profile = report.as<JitProfileReport>();
  if (profile != nullptr && profile->samples) {
    output.writeLines(report);
  } else {
    output.write(report);
  }
  return 0;
}

int runJitExport(const Invocation& invocation) {
  const Output output(invocation, "--report");
  const std::string directory = invocation.text("--output");
  if (directory.empty() || directory == "-")
    throw UsageError("name the directory for the jitdumps, as in -o dumps.");
  const jit::CodeLog log = openCodeLog(invocation);
  std::optional<std::string> perfData;
  if (!invocation.operands.empty()) perfData = invocation.operands.front();
  output.write(writeDumpFiles(log, wantedPid(invocation, log), perfData, directory,
                              invocation.has("--force")));
  return 0;
}

}  // namespace

Verb jitReportVerb() {
  return {
      .name = "jit report",
      .summary = "A perf profile in which reused JIT code has the right names",
      .examples =
          "  perf record -k mono -g -- memwalk jit record -o app.jit -- java App\n"
          "  memwalk jit report app.jit perf.data\n"
          "  memwalk jit report app.jit perf.data -o app.folded     for a flame graph\n"
          "  memwalk jit report app.jit                             after record --profile\n",
      .options = jitOptions({{"--samples", "", "List each sample, with its time and name"}}),
      .run = runJitReport,
      .footer = kLogFooter,
      .usage = "LOG [PERF.DATA]",
      .moreOperands = 1,
      .reports = {&JitProfileReport::reportType()},
  };
}

Verb jitExportVerb() {
  return {
      .name = "jit export",
      .summary = "Write a log as jitdumps, for perf inject --jit",
      .examples =
          "  memwalk jit export app.jit perf.data -o dumps\n"
          "  perf inject --jit -i dumps/marked.data -o dumps/jit.data\n",
      .options = jitOptions({{"--output", "DIR", "Write the files here", {}, "-o"}},
                            {"--report", "FILE", "Write the summary here"}),
      .run = runJitExport,
      .footer = "LOG is what memwalk jit record wrote, or any tool's jitdump.",
      .usage = "LOG [PERF.DATA] -o DIR",
      .moreOperands = 1,
      .reports = {&JitExportReport::reportType()},
  };
}

}  // namespace memwalk::cli
