#pragma once

#include "base/new_file.hpp"
#include "jit/timeline.hpp"

namespace memwalk::jit {

// One process's code, as a jitdump tells it: loads, in the order of time.
struct JitdumpPlan {
  struct Load {
    Time time;
    const Method* method;
  };
  std::vector<Load> loads;
  uint64_t leftOut = 0;  // methods that are too large for the format
};

// Code that was announced late gets an earlier time, to match Timeline::resolve.
std::map<pid_t, JitdumpPlan> planJitdumps(const Timeline& timeline);

// A log has no instructions, so zeros stand in for them. Throws Error.
void writeJitdump(pid_t pid, const JitdumpPlan& plan, const NewFile& into);

}  // namespace memwalk::jit
