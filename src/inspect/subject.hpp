#pragma once

#include <memory>

#include "heap/heap.hpp"
#include "inspect/target_spec.hpp"
#include "inspect/teardown_meter.hpp"
#include "report/report.hpp"
#include "stacks/allocation_stacks.hpp"
#include "target/core/core_file.hpp"

namespace memwalk {

class RecordedStacks;

// A target with its heap walked: what the questions start from.
struct Subject {
  Target target;
  Heap heap;
  TeardownMeter teardown;
  std::shared_ptr<const AllocationStacks> stacks;  // null unless they were recorded
  const RecordedStacks* recorded = nullptr;        // the same, with all that a recording tells
  bool hasLostStacks = false;  // it began to record them, but they cannot be had

  // It is a recording's file alone, and has no memory, regions or zones.
  bool isRecording() const { return recorded != nullptr && !target.image; }

  // The allocator that the process uses could not be read at all.
  bool isHeapUnknown() const { return heap.zones.empty() && !heap.caveats.complete; }
};

struct SubjectOptions {
  CopyOptions copy;
  CoreOptions core;
  PauseOptions pause;
  WalkOptions walk;
  bool needsHeap = true;
  bool wantsTeardown = false;  // of a command
  bool recordsStacks = false;  // of a command
  bool acceptsRecording = false;
  std::string recordingPath;  // where a core's recording is now
  std::string jitLog;         // names the JIT code in recorded stacks
  // If set, it is shown each descendant of a command as that ends.
  std::function<void(const Subject&)> onChild;
  // If set, it is told why one was not shown.
  std::function<void(const std::string&)> onChildMissed;
};

// `spec` is no saved report. If it is a command, `commandStatus` gets its exit status, even when
// the Error is thrown that says why it could not be examined.
std::shared_ptr<const Subject> examine(const TargetSpec& spec, const SubjectOptions& options,
                                       std::optional<int>& commandStatus);

// `more` is what the question adds to the caveats of the target and its heap.
ReportHeader headerFor(const Subject& subject, const Caveats& more);
ReportHeader headerFor(const Target& target, const Caveats& more);

}  // namespace memwalk
