#include "questions/why/why_verb.hpp"

#include "base/units.hpp"
#include "launch/child.hpp"
#include "questions/snapshot/save_snapshot.hpp"
#include "questions/why/failure_watch.hpp"
#include "questions/why/why_question.hpp"
#include "verb/progress_line.hpp"
#include "verb/verb_context.hpp"

namespace memwalk::cli {
namespace {

std::optional<uint64_t> requestedSize(const Invocation& invocation) {
  if (!invocation.has("--size")) return std::nullopt;
  const std::optional<uint64_t> size = parseSize(invocation.text("--size"));
  if (size.value_or(0) == 0)
    throw UsageError("--size takes a size such as 4096, 2.5M or 1G, not '{}'.",
                     invocation.text("--size"));
  if (invocation.command)
    throw UsageError(
        "--size asks about a process that is running, or its snapshot. Give one in place of the "
        "command.");
  return size;
}

void saveCopy(WatchedRun& run, const Invocation& invocation, const WalkOptions& walk) {
  WhyReport& report = run.report;
  if (!run.copy) {
    report.warn(report.decisive
                    ? "No snapshot was saved: the process could not be copied at that moment."
                    : "No snapshot was saved, as nothing failed.");
    return;
  }
  try {
    NewFile file(withPid(invocation.text("--save"), run.copy->target().pid),
                 invocation.has("--force"));
    const Caveats caveats =
        saveSnapshot(run.copy->target(), {invocation.has("--include-dontdump"), walk}, file);
    report.merge({.warnings = caveats.warnings});
    report.saved = file.path();
  } catch (const Error& error) {
    report.warn(fmt::format("No snapshot was saved: {}", error.what()));
  }
}

int watchCommand(const Invocation& invocation, VerbContext& context) {
  WatchOptions options{context.options().copy, context.options().walk, invocation.has("--save"),
                       invocation.text("--jit-log")};
  options.copy.detail = Detail::Smaps;
  options.copy.sharedMemory = options.keepCopy;
  if (options.keepCopy) {
    const NewFile trial(snapshotPath(invocation, "--save", "--output"), invocation.has("--force"));
  }
  try {
    WatchedRun run = [&] {
      const ProgressLine progress;
      return watchForFailures(*invocation.command, options);
    }();
    if (options.keepCopy) saveCopy(run, invocation, options.walk);
    const auto status = static_cast<int>(*run.report.status);
    try {
      context.output().write(run.report);
    } catch (const Error& error) {
      if (status == 0) throw;
      complain(error.what());
    }
    return status;
  } catch (const StartError& error) {
    complain(error.what());
    return error.status();
  }
}

int runWhy(const Invocation& invocation) {
  const std::optional<uint64_t> size = requestedSize(invocation);
  VerbContext context(invocation);
  if (invocation.has("--include-dontdump") && !invocation.has("--save"))
    throw UsageError(
        "--include-dontdump is for the snapshot of --save. Add that, or leave it out.");
  if (invocation.command) return watchCommand(invocation, context);
  if (invocation.has("--save"))
    throw UsageError(
        "--save keeps the moment at which a command fails. For a process, use memwalk snapshot.");
  if (const auto* process = std::get_if<ProcessSpec>(&context.spec())) {
    context.output().write(answerWhyOfProcess(process->pid, size, context.options()));
    return 0;
  }

  if (const auto* saved = context.saved<WhyReport>(); saved != nullptr && size) {
    if (!saved->request || saved->request->bytes != size)
      context.refuseSaved("--size " + invocation.text("--size"));
  }
  return context.answer([&](const auto& analysis) {
    return answerWhyOfCopy(*analysis, size, invocation.text("--jit-log"));
  });
}

}  // namespace

Verb whyVerb() {
  return {
      .name = "why",
      .summary = "Why an allocation failed, or would fail",
      .examples =
          "  memwalk why -- ./app --load big    run it, and explain each failure\n"
          "  memwalk why 4121                   each limit, and the room left under it\n"
          "  memwalk why 4121 --size 2.5M       whether it could have that much now\n"
          "  memwalk why core.4121              how it died, and what can be inferred\n",
      .options = targetOptions({
          {"--size", "SIZE", "Say whether a request of this size would succeed"},
          {"--save", "FILE", "Keep a snapshot from the moment of the failure"},
          dontDumpOption(),
          {"--jit-log", "FILE", "Name JIT code in stacks by this log, jitdump or perf map"},
      }),
      .run = runWhy,
      .footer =
          "A process is not paused. A command and its children run as they would alone,\n"
          "except that they cannot outlive memwalk (a daemon keeps it waiting), set-uid\n"
          "does not work, and nothing else can trace them: LeakSanitizer is switched off.\n"
          "The report goes to stderr, and the exit status is the command's.",
      .reports = {&WhyReport::reportType()},
  };
}

}  // namespace memwalk::cli
