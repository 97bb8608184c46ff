#include "explore/terminal/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace memwalk::explore {

SignalQueue::SignalQueue() {
  sigset_t queued;
  sigemptyset(&queued);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
                           SIGTSTP, SIGCONT, SIGWINCH})
    sigaddset(&queued, signal);
  queue_ = File(signalfd(-1, &queued, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!queue_) throw Error("cannot wait for signals: {}.", errnoText(errno));
  pthread_sigmask(SIG_BLOCK, &queued, &before_);
  // Unless SIGTSTP has a handler, ncurses ignores it while it draws, which would lose a Ctrl-Z.
  std::signal(SIGTSTP, [](int /*signal*/) {});
}

SignalQueue::~SignalQueue() {
  std::signal(SIGTSTP, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

std::optional<int> SignalQueue::next() const {
  signalfd_siginfo info{};
  if (read(queue_.descriptor(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

void SignalQueue::yieldTo(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  const auto handler = std::signal(signal, SIG_DFL);
  std::raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
  std::signal(signal, handler);
}

}  // namespace memwalk::explore
