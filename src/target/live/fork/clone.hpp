#pragma once

#include <chrono>
#include <memory>

#include "target/live/fork/gadgets.hpp"
#include "target/live/stopped_process.hpp"

namespace memwalk {

// A copy-on-write copy of a process, which is its child and never runs its code. It exits by itself
// when the tracer thread that made it ends.
class Clone {
 public:
  // Null if it cannot be made at this moment. Throws Error if the kernel refuses.
  static std::unique_ptr<Clone> make(StoppedProcess& process, const Target& target,
                                     const Gadgets& gadgets);

  Clone(const Clone&) = delete;
  Clone& operator=(const Clone&) = delete;
  // Calls remove() if nobody has.
  ~Clone();

  pid_t pid() const { return pid_; }

  // Call this on the thread that made the clone, once the process is released.
  void kill() const;
  // Call this after that thread has ended. It stops one thread of the process to have it wait for
  // the zombie. Adds that pause to `paused`. Returns whether the zombie is gone.
  bool remove(std::chrono::nanoseconds& paused);

 private:
  Clone(pid_t parent, pid_t borrowed, const Gadgets& gadgets, pid_t pid, pid_t pidForParent);

  std::vector<pid_t> findReapers(const Arch& arch, std::span<const Sleeper> sleepers,
                                 std::chrono::nanoseconds patience) const;
  bool reapIn(pid_t thread, const Target& parent, std::span<const Sleeper> sleepers,
              std::chrono::nanoseconds& paused) const;

  pid_t parent_;
  pid_t borrowed_;  // the thread that made it
  Gadgets gadgets_;
  pid_t pid_;
  pid_t pidForParent_;  // which may be in another namespace
  bool removed_ = false;
};

}  // namespace memwalk
