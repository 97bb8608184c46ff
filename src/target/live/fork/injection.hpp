#pragma once

#include <optional>

#include "base/file.hpp"
#include "target/live/fork/return_frames.hpp"
#include "target/live/stopped_process.hpp"

namespace memwalk {

// Has one thread of a stopped process make a system call, and puts it back as it was. If memwalk
// dies after any step, the thread restores itself: see ReturnFrames.
class Injection {
 public:
  struct Result {
    int64_t value;
    pid_t child = 0;  // if the call made one: in our pid namespace, stopped, and traced by us
  };

  // Nothing if no thread is at a point where it can safely make a call.
  static std::optional<Injection> prepare(StoppedProcess& process, const Target& target,
                                          const Gadgets& gadgets);

  pid_t thread() const { return thread_.id(); }

  // A child that starts on this stack can only exit.
  Address exitStack() const { return frames_.exitStack; }

  // Nothing if a signal got in the way. Throws Error if the process exits.
  std::optional<Result> call(const InjectedCall& wanted);

 private:
  Injection(StoppedProcess& process, Thread thread, Address room, const Gadgets& gadgets);

  void require(bool succeeded) const;
  void setSignalMask(uint64_t mask) const;
  std::optional<Result> runToEndOfCall();

  StoppedProcess* process_;
  Thread thread_;
  Gadgets gadgets_;
  File memory_;
  uint64_t signalMask_ = 0;
  ReturnFrames frames_;
};

}  // namespace memwalk
