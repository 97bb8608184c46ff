#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "analysis/analysis.hpp"
#include "debuginfo/jit_code.hpp"
#include "debuginfo/symbolizer.hpp"
#include "launch/preload.hpp"
#include "questions/why/failure_watch.hpp"
#include "questions/why/why_report.hpp"
#include "space/demand.hpp"
#include "space/diagnosis.hpp"
#include "target/live/process_memory.hpp"

namespace memwalk {

// Frames that were named already, by file and offset. Naming one means reading its module's
// symbols.
using FrameCache = std::map<std::tuple<std::string, uint64_t, uint64_t>, std::vector<Frame>>;

// A process in which one thread is stopped at a failure. Its methods throw Error if the process is
// gone.
class FailureContext {
 public:
  // `jitLog` may be empty, and need not exist yet.
  FailureContext(Thread thread, const Preload& preload, const std::string& jitLog);

  const Thread& thread() const { return thread_; }
  const Target& outline() const { return outline_; }
  const Limits& limits() const { return *outline_.limits; }
  const Memory& memory() const { return memory_; }
  const std::vector<Address>& stack() const { return stack_; }
  bool isInsideMalloc() const;

  // Fills in everything except the call and the users of the limit.
  FailureReport describe(const Diagnosis& diagnosis, const Demand& demand, FrameCache& frames);

  // Adds who uses the limit, and what follows from that. With `options`, the process is copied and
  // its heap walked, if there is room for that; the copy is returned.
  std::shared_ptr<const Analysis> addBudget(const Diagnosis& diagnosis, const WatchOptions* options,
                                            FailureReport& report) const;

 private:
  Thread thread_;
  Target outline_;
  ProcessMemory memory_;
  JitCode code_;
  Program program_;
  Symbolizer symbolizer_;
  std::vector<Address> stack_;
};

}  // namespace memwalk
