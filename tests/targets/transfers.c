// transfers [WORD...]: a thread for each call that can be cut short makes that call over and over,
// with a child process at the other end. For each line on stdin it prints, for each call, how many
// it has made and how many went wrong: a short count, an error, or a wrong byte at either end.
//
// CALL       only the calls that are named
// stalled    the other ends do nothing until the first line, so each call is stuck halfway
// signalled  a child sends each thread an ignored signal every 4 ms
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

#include "target.h"

enum { kBytes = 1 << 20, kPieces = 5, kMessages = 64, kMessageBytes = kBytes / kMessages };
enum Link { Pipe, Stream, Tcp, Datagrams, Terminal, Alone };

static char pattern[kBytes];
static int patternFile;

static void split(char* buffer, struct iovec* pieces) {
  static const size_t kEnds[kPieces + 1] = {0, 100, 100, 300001, 800000, kBytes};
  for (int i = 0; i < kPieces; ++i)
    pieces[i] = (struct iovec){buffer + kEnds[i], kEnds[i + 1] - kEnds[i]};
}

// Each of these returns whether all went well. `in` has room for kBytes.
static int inWrite(int end, char* in) { return write(end, pattern, kBytes) == kBytes; }
static int inSend(int end, char* in) { return send(end, pattern, kBytes, 0) == kBytes; }
static int inWritev(int end, char* in) {
  struct iovec pieces[kPieces];
  split(pattern, pieces);
  return writev(end, pieces, kPieces) == kBytes;
}
static int inSendmsg(int end, char* in) {
  struct iovec pieces[kPieces];
  split(pattern, pieces);
  return sendmsg(end, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = kPieces}, 0) == kBytes;
}
static int inSendfile(int end, char* in) {
  off_t offset = 0;
  return sendfile(end, patternFile, &offset, kBytes) == kBytes && offset == kBytes;
}
static int isPattern(char* in) {
  const int same = memcmp(in, pattern, kBytes) == 0;
  memset(in, 0, kBytes);
  return same;
}
static int inRecv(int end, char* in) {
  return recv(end, in, kBytes, MSG_WAITALL) == kBytes && isPattern(in);
}
static int inRecvmsg(int end, char* in) {
  struct iovec pieces[kPieces];
  split(in, pieces);
  struct msghdr message = {.msg_iov = pieces, .msg_iovlen = kPieces};
  return recvmsg(end, &message, MSG_WAITALL) == kBytes && isPattern(in);
}
static int moveMessages(int end, char* buffer, int sends) {
  struct iovec pieces[kMessages];
  struct mmsghdr messages[kMessages];
  for (int i = 0; i < kMessages; ++i) {
    pieces[i] = (struct iovec){buffer + i * kMessageBytes, kMessageBytes};
    messages[i] = (struct mmsghdr){{.msg_iov = &pieces[i], .msg_iovlen = 1}};
  }
  return (sends ? sendmmsg(end, messages, kMessages, 0)
                : recvmmsg(end, messages, kMessages, 0, NULL)) == kMessages;
}
static int inSendmmsg(int end, char* in) { return moveMessages(end, pattern, 1); }
static int inRecvmmsg(int end, char* in) { return moveMessages(end, in, 0) && isPattern(in); }
static int inGetrandom(int end, char* in) { return getrandom(in, kBytes, 0) == kBytes; }
static int inReadRandom(int end, char* in) {
  static int random;
  if (random == 0) random = open("/dev/urandom", O_RDONLY);
  return read(random, in, kBytes) == kBytes;
}

// It submits a timeout of 2 ms and waits for that. An interrupted wait returns 1 too.
static int inIoUringEnter(int end, char* in) {
  static const int64_t kTime[2] = {0, 2000000};
  static struct io_uring_params ring;
  static int descriptor;
  static char* queues;
  if (queues == NULL) {
    descriptor = (int)syscall(SYS_io_uring_setup, 1, &ring);
    const int access = PROT_READ | PROT_WRITE;
    queues = mmap(NULL, 4096, access, MAP_SHARED, descriptor, IORING_OFF_SQ_RING);
    struct io_uring_sqe* entry = mmap(NULL, 4096, access, MAP_SHARED, descriptor, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)kTime, .len = 1};
  }
  volatile unsigned* head = (unsigned*)(queues + ring.cq_off.head);
  volatile unsigned* tail = (unsigned*)(queues + ring.cq_off.tail);
  ++*(volatile unsigned*)(queues + ring.sq_off.tail);
  const long submitted =
      syscall(SYS_io_uring_enter, descriptor, 1, 1, IORING_ENTER_GETEVENTS, 0, 0);
  const int completed = *head != *tail;
  *head = *tail;
  return submitted == 1 && completed;
}

// One of its two events is ready at once, and the other when the peer has sent more.
static int inIoGetevents(int end, char* in) {
  static aio_context_t context;
  if (context == 0) REQUIRE(syscall(SYS_io_setup, 8, &context) == 0);
  struct iocb polls[] = {{.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = end, .aio_buf = POLLOUT},
                         {.aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = end, .aio_buf = POLLIN}};
  struct io_event events[2];
  REQUIRE(syscall(SYS_io_submit, context, 2, (struct iocb*[]){&polls[0], &polls[1]}) == 2);
  return syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2 &&
         events[0].obj != events[1].obj && read(end, in, kBytes) > 0;
}

static struct Transfer {
  const char* name;
  int (*call)(int, char*);
  enum Link link;
  int receives;
  int end;
  volatile pid_t thread;
} transfers[] = {
    {"write", inWrite, Pipe},
    {"writev", inWritev, Pipe},
    {"terminal", inWrite, Terminal},
    {"send", inSend, Stream},
    {"sendmsg", inSendmsg, Tcp},
    {"sendfile", inSendfile, Tcp},
    {"sendmmsg", inSendmmsg, Datagrams},
    {"recv", inRecv, Tcp, 1},
    {"recvmsg", inRecvmsg, Stream, 1},
    {"recvmmsg", inRecvmmsg, Datagrams, 1},
    {"io_getevents", inIoGetevents, Stream, 1},
    {"getrandom", inGetrandom, Alone},
    {"urandom", inReadRandom, Alone},
    {"io_uring_enter", inIoUringEnter, Alone},
};
enum { kTransfers = sizeof transfers / sizeof transfers[0] };

static volatile struct Shared { int stalled, made[kTransfers], wrong[kTransfers]; } * shared;

static void connectByTcp(int ends[2]) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listening = socket(AF_INET, SOCK_STREAM, 0);
  const int small = 65536;
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  for (int which = SO_SNDBUF; which <= SO_RCVBUF; ++which) {
    setsockopt(listening, SOL_SOCKET, which, &small, sizeof small);
    setsockopt(ends[0], SOL_SOCKET, which, &small, sizeof small);
  }
  REQUIRE(bind(listening, (void*)&address, size) == 0 && listen(listening, 1) == 0);
  getsockname(listening, (void*)&address, &size);
  REQUIRE(connect(ends[0], (void*)&address, size) == 0);
  ends[1] = accept(listening, NULL, NULL);
}

// The first end is the peer's.
static void makeLink(enum Link link, int ends[2]) {
  if (link == Pipe) REQUIRE(pipe(ends) == 0);
  if (link == Stream || link == Datagrams)
    REQUIRE(socketpair(AF_UNIX, link == Stream ? SOCK_STREAM : SOCK_DGRAM, 0, ends) == 0);
  if (link == Tcp) connectByTcp(ends);
  if (link != Terminal) return;
  ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(unlockpt(ends[0]) == 0);
  ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
  struct termios modes = {0};
  cfmakeraw(&modes);
  REQUIRE(tcsetattr(ends[1], TCSANOW, &modes) == 0);
}

static int forkFollower(void) {
  if (fork() != 0) return 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return 1;
}

static void playPeer(int number, int end) {
  static char piece[kMessageBytes];
  for (size_t offset = 0, count = 0;; offset = (offset + count) % kBytes) {
    // It moves one piece before it stalls, but leaves io_getevents one event short.
    while (shared->stalled && (offset != 0 || transfers[number].call == inIoGetevents))
      usleep(1000);
    const size_t most = kMessageBytes - offset % kMessageBytes;
    const ssize_t moved =
        transfers[number].receives ? write(end, pattern + offset, most) : read(end, piece, most);
    if (moved <= 0) _exit(0);
    count = (size_t)moved;
    if (!transfers[number].receives && memcmp(piece, pattern + offset, count) != 0)
      __atomic_add_fetch(&shared->wrong[number], 1, __ATOMIC_RELAXED);
    if ((offset + count) % (4 * kMessageBytes) == 0) usleep(500);
  }
}

static void* transferForEver(void* argument) {
  struct Transfer* transfer = argument;
  const long number = transfer - transfers;
  static char buffers[kTransfers][kBytes];
  for (transfer->thread = gettid();; ++shared->made[number]) {
    if (!transfer->call(transfer->end, buffers[number]))
      __atomic_add_fetch(&shared->wrong[number], 1, __ATOMIC_RELAXED);
    if (transfer->link == Alone) usleep(5000);
  }
}

static void sendSignalsForEver(pid_t process) {
  for (;; usleep(4000)) {
    for (int i = 0; i < kTransfers; ++i) {
      if (transfers[i].thread != 0) tgkill(process, transfers[i].thread, SIGWINCH);
    }
  }
}

int main(int argc, char** argv) {
  uint32_t random = 1;
  for (int i = 0; i < kBytes; ++i) pattern[i] = (char)nextRandom(&random);
  patternFile = memfd_create("pattern", 0);
  REQUIRE(write(patternFile, pattern, kBytes) == kBytes);
  shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  shared->stalled = hasWord(argc, argv, "stalled");

  int anyIsNamed = 0;
  for (int i = 0; i < kTransfers; ++i) anyIsNamed |= hasWord(argc, argv, transfers[i].name);
  for (int i = 0; i < kTransfers; ++i) {
    if (anyIsNamed && !hasWord(argc, argv, transfers[i].name)) continue;
    int ends[2] = {-1, -1};
    makeLink(transfers[i].link, ends);
    if (transfers[i].link != Alone && forkFollower()) playPeer(i, ends[0]);
    transfers[i].end = ends[1];
    startThread(transferForEver, &transfers[i]);
    while (transfers[i].thread == 0) usleep(100);
  }
  const pid_t self = getpid();
  if (hasWord(argc, argv, "signalled") && forkFollower()) sendSignalsForEver(self);
  do {
    char separator = '{';
    for (int i = 0; i < kTransfers; ++i) {
      if (transfers[i].thread == 0) continue;
      printf("%c\"%s\":[%d,%d]", separator, transfers[i].name, shared->made[i], shared->wrong[i]);
      separator = ',';
    }
    puts("}");
  } while (awaitLine() && (shared->stalled = 0, 1));
  _exit(0);
}
