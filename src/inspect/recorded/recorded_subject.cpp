#include "inspect/recorded/recorded_subject.hpp"

#include "base/error.hpp"
#include "inspect/jit/target_code.hpp"
#include "stacks/recorded_stacks.hpp"
#include "stacks/recording_source.hpp"
#include "target/live/process_memory.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

JitCode codeOfAllTimes(const Target& target, pid_t pid, const std::string& logPath) {
  if (logPath.empty()) return findJitCode(target, "");
  jit::CodeLog log = jit::readCodeLog(logPath);
  const pid_t chosen = jit::chooseProcess(log, log.hasTimes() ? std::optional(pid) : std::nullopt);
  return {std::move(log), chosen, std::nullopt};
}

std::shared_ptr<RecordedStacks> withNames(Recording recording, const Target& target,
                                          const std::string& jitLog) {
  JitCode code = codeOfAllTimes(target, static_cast<pid_t>(recording.header().pid), jitLog);
  return std::make_shared<RecordedStacks>(std::move(recording), target, std::move(code));
}

void adopt(Recording recording, const SubjectOptions& options, Subject& subject) {
  const auto stacks = withNames(std::move(recording), subject.target, options.jitLog);
  subject.stacks = stacks;
  subject.recorded = stacks.get();
}

// The limits of that moment are not known, and so neither is the cause.
FailureReport describeFailure(const MemwalkRecordedFailure& failure, const RecordedStacks& stacks,
                              const Target& target) {
  FailureReport report{.call = "malloc",
                       .cause = "unknown",
                       .role = "survived",
                       .pid = static_cast<uint64_t>(target.pid),
                       .program = target.program,
                       .ageNanoseconds = stacks.ageNanoseconds(failure.time),
                       .stack = stacks.framesOf(failure.stack)};
  if (failure.bytes != UINT64_MAX) report.bytes = failure.bytes;
  if (report.stack.empty()) return report;
  report.call = report.stack.front().function.value_or(report.call);
  report.stack.erase(report.stack.begin());
  return report;
}

}  // namespace

void attachStacks(Subject& subject, const SubjectOptions& options) {
  Target& target = subject.target;
  if (auto recording =
          findRecording(target, target.image.value(), options.recordingPath, target.caveats))
    adopt(std::move(*recording), options, subject);
  subject.hasLostStacks = !subject.stacks && findRecorderAnchor(target, *target.image);
}

void loadRecording(const std::string& path, const SubjectOptions& options, Subject& subject) {
  if (!options.acceptsRecording) {
    throw Error(
        "{} is a recording, which has stacks but no memory. Try: memwalk heap {} --by stack", path,
        shellQuoted(path));
  }
  Recording recording = openRecording(path);
  const MemwalkRecording& header = recording.header();
  subject.target = {
      .source = Target::Source::Core,
      .pid = static_cast<pid_t>(header.pid),
      .program = std::string(baseName(cString(std::as_bytes(std::span(header.program))))),
      .arch = &nativeArch(header.wordBytes),
      .root = options.core.sysroot,
      .caveats = describeFlaws(recording)};
  adopt(std::move(recording), options, subject);
}

void addFailuresOfProcess(const Target& outline, const SubjectOptions& options, WhyReport& report) {
  if (std::ranges::none_of(outline.regions, isOfPreloadedLibrary)) return;
  try {
    const ProcessMemory memory(requireLivingThread(outline.pid), outline);
    Caveats caveats;
    if (auto recording = findRecording(outline, memory, options.recordingPath, caveats)) {
      addFailures(*withNames(std::move(*recording), outline, options.jitLog), outline, report);
    } else if (!caveats.warnings.empty()) {
      caveats.complete = false;
    }
    report.complete = report.complete && caveats.complete;
    std::ranges::copy(caveats.warnings, std::back_inserter(report.warnings));
  } catch (const Error& error) {
    report.warnings.push_back(fmt::format("Its recorded failures were not read: {}", error.what()));
  }
}

void addFailures(const RecordedStacks& stacks, const Target& target, WhyReport& report) {
  const MemwalkRecording& header = stacks.recording().header();
  const uint64_t kept = std::min<uint64_t>(header.failureCount, MEMWALK_RECORDED_FAILURES);
  for (uint64_t number = header.failureCount - kept; number < header.failureCount; ++number) {
    report.failures.push_back(
        describeFailure(header.failures[number % MEMWALK_RECORDED_FAILURES], stacks, target));
  }
  if (kept < header.failureCount) {
    report.warnings.push_back(fmt::format("Of {} failed calls, the recorder kept the last {}.",
                                          header.failureCount, kept));
  }
}

}  // namespace memwalk
