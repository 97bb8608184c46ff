#include "launch/signal_relay.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <utility>
#include <vector>

namespace memwalk {
namespace {

std::atomic<pid_t> commandPid = 0;
std::atomic<bool> stopRequested = false;
std::atomic<bool> commandStopped = false;
std::atomic<bool> interruptedByTerminal = false;
std::array<std::atomic<pid_t>, NSIG> relayedFrom;
std::atomic<const GroupSignalDetector*> groupSignals = nullptr;

bool isStop(int signal) {
  return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

void stopAlongWithCommand() {
  if (commandStopped && stopRequested.exchange(false)) raise(SIGSTOP);
}

void relay(int signal, siginfo_t* origin, void* /*context*/) {
  if (isStop(signal)) stopRequested = true;
  stopAlongWithCommand();
  if (signal == SIGINT && origin->si_code == SI_KERNEL) interruptedByTerminal = true;
  if (const GroupSignalDetector* detector = groupSignals;
      detector != nullptr && detector->wasSentToGroup(*origin) && getpgid(commandPid) == getpgrp())
    return;
  // The terminal signals the whole job, and so does a command that signals its own group.
  if (origin->si_code == SI_KERNEL || origin->si_pid == commandPid) return;
  if (isStop(signal) && commandStopped) return;
  relayedFrom[signal] = origin->si_pid;
  const int interruptedError = errno;
  kill(commandPid, signal);
  errno = interruptedError;
}

}  // namespace

SignalRelay::SignalRelay(pid_t command, const GroupSignalDetector* detector) {
  commandPid = command;
  groupSignals = detector;
  struct sigaction action {};
  if (detector != nullptr) sigfillset(&action.sa_mask);  // it answers one question at a time
  action.sa_sigaction = relay;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  std::vector<int> signals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2, SIGALRM,
                              SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH, SIGURG,  SIGPWR,  SIGIO};
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) signals.push_back(signal);
  for (const int signal : signals) {
    sigaction(signal, &action, &before_[signal]);
  }
}

SignalRelay::~SignalRelay() {
  for (const auto& [signal, action] : before_) sigaction(signal, &action, nullptr);
}

bool SignalRelay::admit(const siginfo_t& signal) {
  const auto now = std::chrono::steady_clock::now();
  Delivery& direct = lastDirect_.at(signal.si_signo);
  if (isStop(signal.si_signo) && signal.si_pid == commandPid) stopRequested = true;
  if (signal.si_code != SI_USER) return true;
  if (signal.si_pid != getpid()) {
    direct = {signal.si_pid, now};
    return true;
  }
  const Delivery earlier = std::exchange(direct, {});
  return earlier.sender != relayedFrom[signal.si_signo] ||
         now - earlier.time > std::chrono::milliseconds(250);
}

void SignalRelay::onCommandStopped() {
  commandStopped = true;
  stopAlongWithCommand();
}

void SignalRelay::onCommandRunning() { commandStopped = false; }

void SignalRelay::dieOfInterruptIfCommandDid(int commandStatus) {
  if (interruptedByTerminal && commandStatus == 128 + SIGINT) raise(SIGINT);
}

}  // namespace memwalk
