#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace memwalk {

// Callbacks through which a verb follows a command as it runs. A thread that is passed to one is
// stopped.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // A watcher that traps system calls has to follow every descendant, and they cannot outlive us:
  // a trapped call fails if nobody traces it.
  virtual bool trapsCalls() const { return false; }
  // If true, the watcher is called for every descendant's threads too, and supervise() waits for
  // them all.
  virtual bool followsChildren() const { return trapsCalls(); }
  // In the child, just before it becomes the command. Returns 0 or an errno.
  virtual int prepareChild() { return 0; }

  virtual void onStart(pid_t /*command*/) {}
  virtual void onExec(pid_t /*process*/) {}
  // Returns whether the signal is a notice for memwalk, which the command must not see.
  virtual bool takesSignal(pid_t /*thread*/, const siginfo_t& /*signal*/) { return false; }
  virtual void onSignal(pid_t /*thread*/, const siginfo_t& /*signal*/) {}
  // The thread is entering a trapped call. Returns true to have onReturn called.
  virtual bool onTrap(pid_t /*thread*/) { return false; }
  // Follows an onTrap that returned true, unless the call started a task or never returned.
  virtual void onReturn(pid_t /*thread*/) {}
  // If true, the thread stops at each system call, on its way in and on its way out.
  virtual bool followsCallsOf(pid_t /*thread*/) const { return false; }
  // Returns whether it has interrupted other threads.
  virtual bool onCallStop(pid_t /*thread*/) { return false; }
  virtual void onThreadExit(pid_t /*thread*/) {}
  // `status` is waitpid's.
  virtual void onGone(pid_t /*thread*/, int /*status*/) {}
};

// A notice is a SIGURG that a process queues for itself, for its supervisor to take. Returns its
// value, or nothing for any other signal.
std::optional<int> readNotice(pid_t process, const siginfo_t& signal);

// As a shell reports it: 128 + N for signal N.
int shellStatus(int waitStatus);

// Runs a command with our own streams and terminal, and returns its shellStatus. Throws StartError
// if it cannot be started, and Error if it cannot be traced.
int supervise(const std::vector<std::string>& arguments, Watcher& watcher);

}  // namespace memwalk
