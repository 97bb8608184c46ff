#pragma once

#include <functional>
#include <memory>

#include "analysis/analysis.hpp"
#include "analysis/target_spec.hpp"
#include "target/core/core_file.hpp"
#include "target/live/capture.hpp"

namespace memwalk {

struct CheckAnswer;

struct AnalysisOptions {
  CopyOptions copy;
  CoreOptions core;
  PauseOptions pause;
  WalkOptions walk;
  bool wantsTeardown = false;  // of a command
  bool recordsStacks = false;  // of a command
  bool acceptsRecording = false;
  std::string recordingPath;  // where a core's recording is now
  std::string jitLog;         // names the JIT code in recorded stacks
  std::shared_ptr<const TypeHints> hints;
  // If set, it is shown each descendant of a command as that ends.
  std::function<void(const Analysis&)> onChild;
  // If set, it is told why one was not shown.
  std::function<void(const std::string&)> onChildMissed;
  // If set, it answers a command that asks for a leak check as it runs.
  std::function<CheckAnswer(const Analysis&)> onCheckRequest;
};

// `spec` is no saved report and no service. If it is a command, `commandStatus` gets its exit
// status, even when the Error is thrown that says why it could not be examined.
std::shared_ptr<const Analysis> examine(const TargetSpec& spec, const AnalysisOptions& options,
                                        std::optional<int>& commandStatus);

// Of a target that has been copied already, with the stacks that it recorded, if it did.
std::shared_ptr<Analysis> examine(Target target, const AnalysisOptions& options,
                                  std::optional<Heap> heap = {});

}  // namespace memwalk
