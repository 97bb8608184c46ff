#include "base/error.hpp"
#include "launch/child.hpp"
#include "launch/jit_recording.hpp"
#include "questions/jit/jit_questions.hpp"
#include "questions/jit/jit_verbs.hpp"
#include "questions/jit/profile_question.hpp"
#include "verb/file_extensions.hpp"
#include "verb/output.hpp"
#include "verb/progress_line.hpp"

namespace memwalk::cli {
namespace {

JitRecording recordCommand(const Invocation& invocation, const std::string& path) {
  const ProgressLine progress;
  const auto nameLog = [&](pid_t pid) { return withPid(path, pid); };
  return recordJit(*invocation.command, nameLog, invocation.has("--force"),
                   invocation.has("--profile"));
}

jit::CodeLog logOf(const JitRecording& recording) {
  jit::CodeLog log = jit::readCodeLog(recording.log);
  if (log.timeline.runtimesByPid().empty()) {
    log.caveats.warn(
        "No runtime reported anything. memwalk records Mono, the JVM, node, LuaJIT, and programs "
        "that use memwalk/jit.h, if they keep the environment that they are given.");
  }
  return log;
}

// Otherwise a few lines follow the command's own output.
bool asksForDetail(const Invocation& invocation) {
  return invocation.has("--report") || invocation.has("--json") || invocation.has("--format") ||
         invocation.has("--top");
}

Report summaryOf(const JitRecording& recording, const Invocation& invocation) {
  const jit::CodeLog log = logOf(recording);
  if (invocation.has("--profile"))
    return answerJitProfile(log, recording.perfData, std::nullopt, false);
  JitListReport summary = answerJitList(log, std::nullopt, false);
  if (!asksForDetail(invocation)) summary.methods.clear();
  return summary;
}

int runJitRecord(const Invocation& invocation) {
  if (!invocation.command || invocation.command->empty() || invocation.target)
    throw UsageError("give a command after --, as in memwalk jit record -o app.jit -- java App.");
  const std::string path = productPath(invocation, "--output", "--report", "log", "app.jit");
  requireUncompressedName(path, "log");
  const bool profile = invocation.has("--profile");
  if (profile) {
    Invocation beside = invocation;
    beside.options["--output"] += kPerfDataSuffix;
    productPath(beside, "--output", "--report", "samples", "app.jit");
  }
  const Output output(invocation, "--report",
                      profile ? &JitProfileReport::reportType() : &JitListReport::reportType());
  std::optional<JitRecording> recording;
  try {
    recording = recordCommand(invocation, path);
    output.write(summaryOf(*recording, invocation));
    return recording->status;
  } catch (const StartError& error) {
    complain(error.what());
    return error.status();
  } catch (const Error& error) {
    if (!recording || recording->status == 0) throw;
    complain(error.what());
    return recording->status;
  }
}

}  // namespace

Verb jitRecordVerb() {
  return {
      .name = "jit record",
      .summary = "Run a command, and log what its JIT compilers do",
      .examples =
          "  memwalk jit record -o app.jit -- mono app.exe\n"
          "  memwalk jit record -o app.jit --profile -- java App\n"
          "  memwalk jit record -o app.jit -- ./start.sh     also every child process\n",
      .options =
          [] {
            std::vector<Option> options = {
                {"--output", "LOG", "The log. %p becomes the command's pid", {}, "-o"},
                {"--profile", "", "Also sample it with perf into LOG.perf, and show the profile"}};
            for (Option& option : Output::options({"--report", "FILE", "Write the summary here"}))
              options.push_back(std::move(option));
            return options;
          }(),
      .run = runJitRecord,
      .footer =
          "Mono, the JVM, node, LuaJIT and users of memwalk/jit.h need no flag and no\n"
          "change. memwalk waits for the command's children too. The summary goes to\n"
          "stderr, and the exit status is the command's.",
      .usage = "-o LOG -- COMMAND",
      .reports = {&JitListReport::reportType(), &JitProfileReport::reportType()},
  };
}

}  // namespace memwalk::cli
