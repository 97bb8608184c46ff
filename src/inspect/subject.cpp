#include "inspect/subject.hpp"

#include "base/error.hpp"
#include "inspect/recorded/recorded_subject.hpp"
#include "launch/child.hpp"
#include "launch/exit_copy.hpp"
#include "stacks/recording_source.hpp"

namespace memwalk {
namespace {

// It has a target.
Target unwrap(ExitCopy copy) {
  Target target = std::move(copy.target.value());
  if (copy.whyNoStacks)
    target.caveats.warn(
        fmt::format("{}: {} {}.", kNoStacks, baseName(target.program), *copy.whyNoStacks));
  return target;
}

void examineChild(const SubjectOptions& options, pid_t pid, ExitCopy copy) {
  if (!copy.target)
    return options.onChildMissed(
        fmt::format("Child {} was not checked: {}", pid, copy.whyNoTarget));
  Subject child{unwrap(std::move(copy))};
  child.heap = walkHeap(child.target, options.walk);
  attachStacks(child, options);
  options.onChild(child);
}

Target runCommand(const CommandSpec& command, const SubjectOptions& options, TeardownMeter& meter,
                  std::optional<int>& status) {
  HeapCheck check(options.walk);
  ExitWatch watch{.copy = options.copy, .recordsStacks = options.recordsStacks, .check = &check};
  if (options.wantsTeardown)
    watch.onTeardown = std::bind_front(&TeardownMeter::record, &meter, options.walk);
  if (options.onChild) watch.onChild = std::bind_front(examineChild, std::cref(options));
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

const char* nameOf(Target::Source source) {
  switch (source) {
    case Target::Source::Process: return "process";
    case Target::Source::Core: return "core";
    case Target::Source::Command: return "command";
    case Target::Source::Snapshot: return "snapshot";
  }
  return "";
}

}  // namespace

std::shared_ptr<const Subject> examine(const TargetSpec& spec, const SubjectOptions& options,
                                       std::optional<int>& commandStatus) {
  auto subject = std::make_shared<Subject>();
  if (const auto* process = std::get_if<ProcessSpec>(&spec)) {
    HeapCheck check(options.walk);
    subject->target = captureProcess(process->pid, options.copy, options.pause, check);
    if (options.needsHeap) subject->heap = check.heapOf(subject->target);
    attachStacks(*subject, options);
    return subject;
  }
  const auto* core = std::get_if<CoreSpec>(&spec);
  if (core != nullptr && isRecordingFile(core->path)) {
    loadRecording(core->path, options, *subject);
    return subject;
  }
  subject->target = core != nullptr ? openCore(core->path, options.core)
                                    : runCommand(std::get<CommandSpec>(spec), options,
                                                 subject->teardown, commandStatus);
  if (options.needsHeap) subject->heap = walkHeap(subject->target, options.walk);
  attachStacks(*subject, options);
  return subject;
}

ReportHeader headerFor(const Subject& subject, const Caveats& more) {
  Caveats caveats = subject.heap.caveats;
  caveats.merge(more);
  ReportHeader header = headerFor(subject.target, caveats);
  if (subject.isRecording()) header.target.source = "recording";
  return header;
}

ReportHeader headerFor(const Target& target, const Caveats& more) {
  Caveats caveats = target.caveats;
  caveats.merge(more);
  ReportHeader header{.target = {.program = target.program,
                                 .arch = std::string(target.arch->name),
                                 .source = nameOf(target.source)},
                      .complete = caveats.complete,
                      .warnings = std::move(caveats.warnings)};
  if (target.pid > 0) header.target.pid = target.pid;
  if (target.pause) header.pauseNanoseconds = target.pause->count();
  return header;
}

}  // namespace memwalk
