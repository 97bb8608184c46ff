#pragma once

#include <chrono>
#include <memory>

#include "target/live/capture.hpp"
#include "target/live/fork/clone.hpp"
#include "target/live/pause.hpp"
#include "target/live/process_memory.hpp"
#include "target/live/read_kernel_pointers.hpp"

namespace memwalk {

// One copy of a running process. The constructor does all that can be done before the pause.
class CaptureAttempt {
 public:
  using Duration = std::chrono::nanoseconds;

  // `paused` sums the pauses of all attempts.
  CaptureAttempt(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
                 ConsistencyCheck& check, Duration& paused);

  Target run();
  // True if another attempt would see the same state, or there is no pause time left for one.
  bool isLast() const;

 private:
  enum class Outcome {
    Copied,
    Disturbed,  // a sleeper woke: begin again within this pause
    BadMoment,  // let the process run for a while first
  };

  Duration timeLeft() const { return pause_.longest - paused_; }
  [[noreturn]] void failTooLong(const std::string& how, Duration needed) const;
  Duration mostTimeForRetries() const;
  bool tryToCopy();
  Outcome pauseAndCopy();
  Outcome settleAndCopy(Pause& pause, Pause::OnWaking onWaking);
  void describe(bool willFork);
  void addStuckThreads(StoppedProcess& process);
  std::unique_ptr<Clone> makeClone(StoppedProcess& process);
  bool copyFromClone();

  const CopyOptions& options_;
  const PauseOptions& pause_;
  ConsistencyCheck& check_;
  Duration& paused_;
  Target target_;
  pid_t task_;
  ProcessMemory memory_;
  Gadgets gadgets_;
  EventDescriptors descriptors_;
  std::vector<ImageCopier> copiers_;  // with --fork: for what a clone lacks, and for the rest
  std::unique_ptr<Clone> clone_;
  Duration estimate_{};
  Duration cloneEstimate_{};  // the part of `estimate_` that the clone takes
  Duration lastPause_{};
  bool isFrozen_ = false;
  bool needsSmapsInPause_ = false;
  int failedForks_ = 0;
  int tries_ = 0;  // at catching the busy threads outside their allocators
};

}  // namespace memwalk
