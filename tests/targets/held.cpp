// held CASE [exit]: it keeps blocks in the way that CASE names, and loses three of 5,000 bytes.
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <ctime>

#include "target.h"

enum { kMany = 200 };

struct Element {
  ~Element() { escape(this); }
};

struct Node {
  char key[16];
  void* next;
  void* other;
};

void* kept[kMany];
uint64_t head;
int poller;

static void* newBlock() { return calloc(1, 100); }

NOINLINE static void inEpoll() {
  poller = epoll_create1(0);
  for (int i = 0; i < kMany; ++i) {
    epoll_event event{EPOLLIN, {.ptr = newBlock()}};
    REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
  }
}

NOINLINE static void inTimer() {
  sigevent event{.sigev_value = {.sival_ptr = newBlock()}, .sigev_signo = SIGUSR1};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &kept[0]) == 0);
}

NOINLINE static void inRing() {
  io_uring_params layout{};
  const int ring = static_cast<int>(syscall(SYS_io_uring_setup, 1, &layout));
  const auto map = [&](off_t part) {
    return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
  };
  auto* tail =
      reinterpret_cast<unsigned*>(static_cast<char*>(map(IORING_OFF_SQ_RING)) + layout.sq_off.tail);
  auto* entry = static_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  entry->opcode = IORING_OP_POLL_ADD;
  entry->fd = eventfd(0, 0);
  entry->poll_events = POLLIN;
  for (int i = 0; i < kMany; ++i) {
    entry->user_data = reinterpret_cast<uintptr_t>(newBlock());
    ++*tail;
    REQUIRE(syscall(SYS_io_uring_enter, ring, 1, 0, 0, 0, 0) == 1);
  }
}

// A lock-free stack's counter, and NaN-boxing's type.
NOINLINE static void underTags() {
  for (uint64_t i = 1; i <= kMany; ++i) {
    auto* node = static_cast<uint64_t*>(newBlock());
    *node = head;
    head = reinterpret_cast<uintptr_t>(node) | (i % 2 == 0 ? i : 0xfffc) << 48;
  }
}

// In two lists at once, by links that follow a key of text.
NOINLINE static void inIntrusiveLists() {
  for (int i = 0; i < kMany; ++i) {
    auto* node = new Node{{}, kept[0], kept[1]};
    memset(node->key, 'k', sizeof node->key);
    kept[0] = &node->next;
    kept[1] = &node->other;
  }
}

NOINLINE static void pastHeaders() {
  for (size_t i = 0; i < kMany; ++i)
    kept[i] = static_cast<char*>(memset(malloc(40 + 16 * i), 0xcc, 40)) + 20;
}

NOINLINE static void lose() {
  for (int i = 0; i < 3; ++i) escape(calloc(1, 5000));
}

#define CASE(name) hasWord(argc, argv, name)

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  lose();
  if (CASE("epoll") || CASE("epoll-wait")) inEpoll();
  if (CASE("timer")) inTimer();
  if (CASE("ring")) inRing();
  if (CASE("tags")) underTags();
  if (CASE("lists")) inIntrusiveLists();
  if (CASE("headers")) pastHeaders();
  if (CASE("empty-array")) kept[0] = new Element[argc / 10];
  scrub();
  if (CASE("exit")) return 0;
  puts("{}");
  fflush(stdout);
  CASE("epoll-wait") ? epoll_wait(poller, reinterpret_cast<epoll_event*>(kept), 1, -1)
                     : awaitLine();
}
