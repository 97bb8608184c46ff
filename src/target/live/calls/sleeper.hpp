#pragma once

#include "target/live/calls/stop_effect.hpp"

namespace memwalk {

// What /proc shows of a thread that sleeps in a system call: the call, its arguments, the stack
// pointer and the program counter. Reading those does not wake the thread. Nothing if it is not
// asleep in a call.
std::optional<Thread> readSleepingThread(pid_t id, const Arch& arch);

// How often a thread has left its processor. It stays the same for as long as the thread sleeps.
struct ContextSwitches {
  uint64_t voluntary = 0;
  uint64_t involuntary = 0;
  bool isAsleep = false;

  static ContextSwitches of(pid_t thread);
  bool operator==(const ContextSwitches&) const = default;
};

// A thread that is asleep in a call which a stop would harm.
struct Sleeper {
  Thread thread;
  StopEffect effect;
  ContextSwitches switches;

  static std::optional<Sleeper> find(pid_t id, const Arch& arch);

  // A quick check. It misses a thread that woke and is just falling asleep again.
  bool seemsAsleep() const { return ContextSwitches::of(thread.id()) == switches; }
  // A sure check that the thread has not run since it was found.
  bool hasSleptThrough() const {
    return readSleepingThread(thread.id(), thread.arch()) && seemsAsleep();
  }
};

std::vector<Sleeper> findSleepers(pid_t pid, const Arch& arch);

// The interval at which this many sleepers can be polled with little load on the machine.
std::chrono::nanoseconds timeBetweenLooks(size_t sleepers);

// A thread that a timer has woken must leave its call before it is interrupted, or the call may
// report the interruption in place of the timeout. This gives it a millisecond at most.
void letLeaveCall(pid_t thread);

// The first of `sleepers` to wake within `patience`. If it is stopped at once, it loses nothing.
std::optional<pid_t> awaitWaking(std::span<const Sleeper> sleepers,
                                 std::chrono::nanoseconds patience);

}  // namespace memwalk
