#pragma once

#include <string>

#include "debuginfo/jit_code.hpp"
#include "recording/recorded_stacks.hpp"
#include "target/target.hpp"

namespace memwalk {

// By the file at `logPath`, or if that is empty by the target's perf map, if it has one.
// Throws Error if that file cannot be read, or is of other processes.
JitCode findJitCode(const Target& target, const std::string& logPath);

// Names the recording's JIT frames by the same log. `target` must outlive the result.
std::shared_ptr<RecordedStacks> nameStacks(Recording recording, const Target& target,
                                           const std::string& jitLog);

}  // namespace memwalk
