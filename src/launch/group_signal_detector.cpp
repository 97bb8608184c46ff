#include "launch/group_signal_detector.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace memwalk {
namespace {

struct PendingSignal {
  int number = 0;
  pid_t sender = -1;  // if it is not pending
};

// All signals are blocked, and so stay pending until they are asked about.
[[noreturn]] void answerAboutSignals(int socket) {
  for (PendingSignal asked; recv(socket, &asked, sizeof asked, 0) == sizeof asked;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, asked.number);
    siginfo_t found{};
    const timespec atOnce{};
    if (sigtimedwait(&wanted, &found, &atOnce) > 0) asked.sender = found.si_pid;
    send(socket, &asked, sizeof asked, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupSignalDetector::Listener::Listener(bool staysInGroup) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = File(ends[0]);
  const File theirs(ends[1]);
  const timeval patience{.tv_sec = 5};  // someone may have stopped it
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    answerAboutSignals(ends[1]);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid_ > 0 && !staysInGroup) setpgid(pid_, pid_);
}

GroupSignalDetector::Listener::~Listener() {
  // If someone killed it, it may have been reaped already, and its pid may be another's.
  if (pid_ < 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

bool GroupSignalDetector::Listener::takes(const siginfo_t& signal) const {
  PendingSignal pending{signal.si_signo};
  return send(socket_.descriptor(), &pending, sizeof pending, MSG_NOSIGNAL) > 0 &&
         TEMP_FAILURE_RETRY(recv(socket_.descriptor(), &pending, sizeof pending, 0)) > 0 &&
         pending.number == signal.si_signo && pending.sender == signal.si_pid;
}

// The kernel signals a group's newest member first, so the child has the signal by now.
bool GroupSignalDetector::wasSentToGroup(const siginfo_t& signal) const {
  const int interruptedError = errno;
  const bool isInside = inside_.takes(signal);
  const bool isOutside = outside_.takes(signal);
  errno = interruptedError;
  return isInside && !isOutside;
}

}  // namespace memwalk
