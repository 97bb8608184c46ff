#include "questions/why/recorded_failures.hpp"

#include "analysis/target_code.hpp"
#include "base/error.hpp"
#include "recording/recorded_stacks.hpp"
#include "recording/recording_source.hpp"
#include "target/live/process_memory.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

// The limits of that moment are not known, and so neither is the cause.
FailureReport describeFailure(const MemwalkRecordedFailure& failure, const RecordedStacks& stacks,
                              const Target& target) {
  FailureReport report{.call = "malloc",
                       .cause = "unknown",
                       .role = FailureRole::Survived,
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

void addFailuresOfProcess(const Target& outline, const AnalysisOptions& options,
                          WhyReport& report) {
  if (std::ranges::none_of(outline.regions, isOfPreloadedLibrary)) return;
  try {
    const ProcessMemory memory(requireLivingThread(outline.pid), outline);
    Caveats caveats;
    if (auto recording = findRecording(outline, memory, options.recordingPath, caveats)) {
      addFailures(*nameStacks(std::move(*recording), outline, options.jitLog), outline, report);
    } else if (!caveats.warnings.empty()) {
      caveats.complete = false;
    }
    report.merge(caveats);
  } catch (const Error& error) {
    report.warn(fmt::format("Its recorded failures were not read: {}", error.what()));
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
    report.warn(fmt::format("Of {} failed calls, the recorder kept the last {}.",
                            header.failureCount, kept));
  }
}

}  // namespace memwalk
