// ended_early CASE: an ignored signal comes during a call, and then something that should end it.
// It prints what that call and the next return.
//
// send, recv  the peer resets the connection
// handler     a handler with SA_RESTART runs during a write to a full pipe
// sandbox     nothing comes, and a seccomp filter allows no restart_syscall
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

static char buffer[32 << 20];

static void signalLater(int signal, int milliseconds) {
  const pid_t parent = getpid();
  if (fork() != 0) return;
  usleep(milliseconds * 1000);
  _exit(kill(parent, signal));
}

static int connectToPeerThatResets(void) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listening = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(bind(listening, (void*)&address, size) == 0 && listen(listening, 1) == 0);
  getsockname(listening, (void*)&address, &size);
  if (fork() == 0) {
    const int peer = accept(listening, NULL, NULL);
    send(peer, buffer, 100, 0);
    usleep(800000);
    _exit(setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
  }
  const int ours = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(connect(ours, (void*)&address, size) == 0);
  return ours;
}

static void forbidRestart(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

static void doNothing(int signal) { (void)signal; }

static void print(long result) { puts(result < 0 ? strerror(errno) : result > 0 ? "a part" : "0"); }

int main(int argc, char** argv) {
  signalLater(SIGWINCH, 200);
  if (hasWord(argc, argv, "sandbox")) {
    forbidRestart();
    REQUIRE(write(STDOUT_FILENO, "{}\n", 3) == 3);
    print(poll(NULL, 0, 500));
    print(usleep(500000));
  } else if (hasWord(argc, argv, "handler")) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    signal(SIGUSR1, doNothing);
    signalLater(SIGUSR1, 800);
    print(write(ends[1], buffer, sizeof buffer));
  } else {
    const int link = connectToPeerThatResets();
    for (int i = 0; i < 2; ++i) {
      print(hasWord(argc, argv, "send") ? send(link, buffer, sizeof buffer, 0)
                                        : recv(link, buffer, 1000, MSG_WAITALL));
    }
  }
}
