// timers MILLISECONDS [WORD...]: a thread for each call that has a timeout waits in it once. When
// all have returned, it prints how long each took and what it returned.
//
// large      it has 256 MiB to copy
// signalled  a child sends each thread an ignored signal every 10 ms
// once       the same, but only once, after three fifths of the time
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <time.h>

#include "target.h"

static int milliseconds;

static struct timespec asTimespec(void) {
  return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
}
static struct timeval asTimeval(void) {
  return (struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000L};
}

static int withTimeout(int socket, int which) {
  const struct timeval time = asTimeval();
  REQUIRE(setsockopt(socket, SOL_SOCKET, which, &time, sizeof time) == 0);
  return socket;
}

static int quietSocket(int type, int which) {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, type, 0, ends) == 0);
  return withTimeout(ends[0], which);
}

static int listener(struct sockaddr_in* address) {
  socklen_t size = sizeof *address;
  *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const int listening = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(bind(listening, (void*)address, size) == 0 && listen(listening, 0) == 0);
  getsockname(listening, (void*)address, &size);
  return listening;
}

static long inIoUringEnter(void) {
  struct io_uring_params parameters = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 8, &parameters);
  const int64_t time[2] = {asTimespec().tv_sec, asTimespec().tv_nsec};
  const struct io_uring_getevents_arg extension = {.ts = (uintptr_t)time};
  return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                 &extension, sizeof extension);
}

static struct epoll_event event;
static char byte;

static long inEpollWait(void) { return epoll_wait(epoll_create1(0), &event, 1, milliseconds); }
static long inEpollPwait(void) {
  sigset_t none;
  sigemptyset(&none);
  return epoll_pwait(epoll_create1(0), &event, 1, milliseconds, &none);
}
static long inEpollPwait2(void) {
  const struct timespec time = asTimespec();
  return epoll_pwait2(epoll_create1(0), &event, 1, &time, NULL);
}
static long inSigtimedwait(void) {
  const struct timespec time = asTimespec();
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR2);
  return sigtimedwait(&wanted, NULL, &time);
}
static long inSemtimedop(void) {
  const struct timespec time = asTimespec();
  const int set = semget(IPC_PRIVATE, 1, 0600);
  const long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &time);
  const int error = errno;
  semctl(set, 0, IPC_RMID);
  errno = error;
  return result;
}
static long waitForAio(long call) {
  struct timespec time = asTimespec();
  aio_context_t context = 0;
  struct io_event done;
  REQUIRE(syscall(SYS_io_setup, 8, &context) == 0);
  return syscall(call, context, 1, 1, &done, &time, NULL);
}
static long inIoGetevents(void) { return waitForAio(SYS_io_getevents); }
static long inIoPgetevents(void) { return waitForAio(SYS_io_pgetevents); }
static long inRecv(void) { return recv(quietSocket(SOCK_STREAM, SO_RCVTIMEO), &byte, 1, 0); }
static long inRead(void) { return read(quietSocket(SOCK_DGRAM, SO_RCVTIMEO), &byte, 1); }
static long inRecvmsg(void) {
  struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
  return recvmsg(quietSocket(SOCK_DGRAM, SO_RCVTIMEO), &message, 0);
}
static long inSend(void) {
  const int full = quietSocket(SOCK_STREAM, SO_SNDTIMEO);
  while (send(full, &byte, 1, MSG_DONTWAIT) == 1) continue;
  return send(full, &byte, 1, 0);
}
static long inAccept(void) {
  struct sockaddr_in address;
  return accept(withTimeout(listener(&address), SO_RCVTIMEO), NULL, NULL);
}
static long inConnect(void) {
  struct sockaddr_in address;
  listener(&address);
  REQUIRE(connect(socket(AF_INET, SOCK_STREAM, 0), (void*)&address, sizeof address) == 0);
  const int unheard = withTimeout(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
  return connect(unheard, (void*)&address, sizeof address);
}
static long inTerminalRead(void) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(unlockpt(master) == 0);
  const int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
  struct termios modes;
  REQUIRE(tcgetattr(terminal, &modes) == 0);
  cfmakeraw(&modes);
  modes.c_cc[VMIN] = 0;
  modes.c_cc[VTIME] = (cc_t)(milliseconds / 100);
  REQUIRE(tcsetattr(terminal, TCSANOW, &modes) == 0);
  return read(terminal, &byte, 1);
}
static long inSelect(void) {
  struct timeval time = asTimeval();
#ifdef SYS__newselect
  return syscall(SYS__newselect, 0, NULL, NULL, NULL, &time);
#else
  return syscall(SYS_select, 0, NULL, NULL, NULL, &time);
#endif
}
static long inPselect(void) {
  const struct timespec time = asTimespec();
  return pselect(0, NULL, NULL, NULL, &time, NULL);
}
static long inPpoll(void) {
  const struct timespec time = asTimespec();
  return ppoll(NULL, 0, &time, NULL);
}
static long inPoll(void) { return poll(NULL, 0, milliseconds); }
static long inNanosleep(void) {
  const struct timespec time = asTimespec();
  return nanosleep(&time, NULL);
}
static long inFutex(void) {
  const struct timespec time = asTimespec();
  int word = 0;
  return syscall(SYS_futex, &word, FUTEX_WAIT, 0, &time, NULL, 0);
}

static struct Wait {
  const char* name;
  long (*call)(void);
  volatile pid_t thread;
  long result;
  double seconds;
} waits[] = {
    {"epoll_wait", inEpollWait},
    {"epoll_pwait", inEpollPwait},
    {"epoll_pwait2", inEpollPwait2},
    {"sigtimedwait", inSigtimedwait},
    {"semtimedop", inSemtimedop},
    {"io_getevents", inIoGetevents},
    {"io_pgetevents", inIoPgetevents},
    {"io_uring_enter", inIoUringEnter},
    {"recv", inRecv},
    {"read", inRead},
    {"recvmsg", inRecvmsg},
    {"send", inSend},
    {"accept", inAccept},
    {"connect", inConnect},
    {"terminal", inTerminalRead},
    {"select", inSelect},
    {"pselect", inPselect},
    {"ppoll", inPpoll},
    {"poll", inPoll},
    {"nanosleep", inNanosleep},
    {"futex", inFutex},
};
enum { kWaits = sizeof waits / sizeof waits[0] };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void* waitOnce(void* argument) {
  struct Wait* wait = argument;
  const double start = now();
  wait->thread = gettid();
  wait->result = wait->call();
  if (wait->result < 0) wait->result = -errno;
  wait->seconds = now() - start;
  return NULL;
}

static void signalFromChild(int once) {
  const pid_t parent = getpid();
  if (fork() != 0) return;
  for (int living = 1; living; living = living && !once) {
    usleep(once ? milliseconds * 600 : 10000);
    living = 0;
    for (int i = 0; i < kWaits; ++i) living |= tgkill(parent, waits[i].thread, SIGWINCH) == 0;
  }
  _exit(0);
}

int main(int argc, char** argv) {
  static char* volatile ballast;
  pthread_t threads[kWaits];
  milliseconds = (int)strtol(argv[1], NULL, 10);
  if (hasWord(argc, argv, "large")) ballast = memset(malloc(256 << 20), 1, 256 << 20);
  for (int i = 0; i < kWaits; ++i) threads[i] = startThread(waitOnce, &waits[i]);
  for (int i = 0; i < kWaits; ++i) {
    while (waits[i].thread == 0) usleep(100);
  }
  if (hasWord(argc, argv, "signalled") || hasWord(argc, argv, "once"))
    signalFromChild(hasWord(argc, argv, "once"));
  puts("{}");
  fflush(stdout);
  for (int i = 0; i < kWaits; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < kWaits; ++i) {
    printf("%c\"%s\":[%ld,%f]", i == 0 ? '{' : ',', waits[i].name, waits[i].result,
           waits[i].seconds);
  }
  puts("}");
  return !awaitLine();
}
