#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

namespace memwalk {

// What a verb wants to know of a command as it runs. A thread that it is told of stands still.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // A watcher that traps system calls has to follow every descendant, and they cannot outlive us:
  // a trapped call fails if nobody traces it.
  virtual bool trapsCalls() const { return false; }
  // If so, it hears of every descendant's threads too, and we wait for them all.
  virtual bool followsChildren() const { return trapsCalls(); }
  // In the child, just before it becomes the command. Returns 0 or an errno.
  virtual int prepareChild() { return 0; }

  virtual void onStart(pid_t /*command*/) {}
  virtual void onExec(pid_t /*process*/) {}
  // Returns whether the signal is a word to us, which the command is not to see.
  virtual bool takesSignal(pid_t /*thread*/, const siginfo_t& /*signal*/) { return false; }
  virtual void onSignal(pid_t /*thread*/, const siginfo_t& /*signal*/) {}
  // Returns whether the result matters.
  virtual bool onTrap(pid_t /*thread*/) { return false; }
  // Follows then, unless the call started a task or never returned.
  virtual void onReturn(pid_t /*thread*/) {}
  // If so, the thread stops at each system call, on its way in and on its way out.
  virtual bool followsCallsOf(pid_t /*thread*/) const { return false; }
  // Returns whether it has interrupted other threads.
  virtual bool onCallStop(pid_t /*thread*/) { return false; }
  virtual void onThreadExit(pid_t /*thread*/) {}
  // `status` is waitpid's.
  virtual void onGone(pid_t /*thread*/, int /*status*/) {}
};

// As a shell reports it: 128 + N for signal N.
int shellStatus(int waitStatus);

// Runs a command with our own streams and terminal, and returns its shellStatus. Throws StartError
// if it cannot be started, and Error if it cannot be traced.
int supervise(const std::vector<std::string>& arguments, Watcher& watcher);

}  // namespace memwalk
