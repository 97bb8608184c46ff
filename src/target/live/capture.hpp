#pragma once

#include <span>
#include <vector>

#include "target/live/fork/gadgets.hpp"
#include "target/live/image_copier.hpp"
#include "target/memory.hpp"
#include "target/target.hpp"

namespace memwalk {

struct PauseOptions {
  static constexpr std::chrono::hours kUnbounded{24};

  bool fork = false;                                           // copy from a clone, after the pause
  std::chrono::nanoseconds longest = std::chrono::seconds(2);  // all pauses together
};

// The copy would take longer than PauseOptions::longest, or did and was given up.
class PauseTooLong : public Error {
 public:
  PauseTooLong(const std::string& text, std::chrono::nanoseconds paused)
      : Error("{}", text), paused_(paused) {}
  std::chrono::nanoseconds paused() const { return paused_; }

 private:
  std::chrono::nanoseconds paused_;
};

// How the caller tells a good instant from one that caught the process in mid-update.
class ConsistencyCheck {
 public:
  virtual ~ConsistencyCheck() = default;

  // Called before the pause. `outline` has regions, but no threads and no image.
  virtual void prepare(const Target& outline, const Memory& memory) = 0;
  // Called during the pause, so it must be quick. Returns the threads that should run a little
  // longer before anything is copied.
  virtual std::vector<pid_t> busyThreads(std::span<const Thread> threads, const Memory& memory) = 0;
  // Called after every attempt, the last too. Returns true if another attempt would be no better.
  virtual bool accepts(const Target& target) = 0;
};

// Throws Error unless `pid` names a living process, or a thread of one, that is not ourselves.
// Returns the process's id.
pid_t requireProcess(pid_t pid);

// Holds every thread still, copies what the process has written, and resumes it. Throws Error.
Target captureProcess(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
                      ConsistencyCheck& check);

// Throws the Error with which a capture by fork would be refused before it began.
void requireForkable(const Target& outline);
// The same, and returns the code that the fork will use. Reading a seccomp filter stops one thread
// for a moment, which is added to `paused`.
Gadgets prepareFork(const Target& outline, std::chrono::nanoseconds& paused);

}  // namespace memwalk
