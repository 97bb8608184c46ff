#include "analysis/examine.hpp"

#include "allocators/walk_heap.hpp"
#include "analysis/target_code.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/child.hpp"
#include "launch/exit_copy.hpp"
#include "recording/recording_source.hpp"

namespace memwalk {
namespace {

// `copy` has a target.
Target unwrap(ExitCopy copy) {
  Target target = std::move(copy.target.value());
  if (copy.whyNoStacks)
    warnOfNoStacks(fmt::format("{} {}.", baseName(target.program), *copy.whyNoStacks),
                   target.caveats);
  return target;
}

void examineChild(const AnalysisOptions& options, pid_t pid, ExitCopy copy) {
  if (!copy.target)
    return options.onChildMissed(
        fmt::format("Child {} was not checked: {}", pid, copy.whyNoTarget));
  options.onChild(*examine(unwrap(std::move(copy)), options));
}

Target runCommand(const CommandSpec& command, const AnalysisOptions& options, TeardownMeter& meter,
                  std::optional<int>& status) {
  HeapCheck check(options.walk);
  ExitWatch watch{.copy = options.copy, .recordsStacks = options.recordsStacks, .check = &check};
  if (options.wantsTeardown)
    watch.onTeardown = std::bind_front(&TeardownMeter::record, &meter, options.walk);
  if (options.onChild) watch.onChild = std::bind_front(examineChild, std::cref(options));
  if (options.onCheckRequest) {
    watch.onCheckRequest = [&](Target target) {
      return options.onCheckRequest(*examine(std::move(target), options));
    };
  }
  try {
    CommandOutcome outcome = runToExit(command.arguments, watch);
    status = outcome.status;
    if (!outcome.target) throw Error("no report: {}", outcome.whyNoTarget);
    if (outcome.awaitedChildren && !options.onChild && options.onChildMissed)
      options.onChildMissed("It ran other processes, which were not checked. See --children.");
    return unwrap(std::move(outcome));
  } catch (const StartError& error) {
    status = error.status();
    throw;
  }
}

std::shared_ptr<Analysis> examineRecording(const std::string& path,
                                           const AnalysisOptions& options) {
  if (!options.acceptsRecording) {
    throw Error(
        "{} is a recording, which has stacks but no memory. Try: memwalk heap {} --by stack", path,
        shellQuoted(path));
  }
  Recording recording = openRecording(path);
  const MemwalkRecording& header = recording.header();
  auto analysis = std::make_shared<Analysis>(
      Target{.source = Target::Source::Core,
             .pid = static_cast<pid_t>(header.pid),
             .program = std::string(baseName(cString(std::as_bytes(std::span(header.program))))),
             .arch = &nativeArch(header.wordBytes),
             .root = options.core.sysroot,
             .caveats = describeFlaws(recording)});
  analysis->setStacks(nameStacks(std::move(recording), analysis->target(), options.jitLog));
  return analysis;
}

}  // namespace

std::shared_ptr<Analysis> examine(Target target, const AnalysisOptions& options,
                                  std::optional<Heap> heap) {
  // The recording points into the target, which therefore must not move afterwards.
  const auto owned = std::make_shared<Target>(std::move(target));
  std::optional<Recording> recording =
      findRecording(*owned, owned->image.value(), options.recordingPath, owned->caveats);
  auto analysis = std::make_shared<Analysis>(owned, options.walk, std::move(heap));
  analysis->setTypeHints(options.hints);
  analysis->setJitLog(options.jitLog);
  if (recording)
    analysis->setStacks(nameStacks(std::move(*recording), analysis->target(), options.jitLog));
  return analysis;
}

std::shared_ptr<const Analysis> examine(const TargetSpec& spec, const AnalysisOptions& options,
                                        std::optional<int>& commandStatus) {
  if (const auto* process = std::get_if<ProcessSpec>(&spec)) {
    HeapCheck check(options.walk);
    Target target = captureProcess(process->pid, options.copy, options.pause, check);
    return examine(std::move(target), options, check.takeHeap());
  }
  if (const auto* core = std::get_if<CoreSpec>(&spec)) {
    return isRecordingFile(core->path) ? examineRecording(core->path, options)
                                       : examine(openCore(core->path, options.core), options);
  }
  TeardownMeter meter;
  auto analysis =
      examine(runCommand(std::get<CommandSpec>(spec), options, meter, commandStatus), options);
  analysis->setTeardown(meter);
  return analysis;
}

}  // namespace memwalk
