// Maps what the kernel offers of rings and device memory, loses one block, and prints the address
// of each mapping. An argument names a file to map as well, privately.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "target.h"

enum { kPage = 4096 };

static void map(const char* name, int file, size_t bytes, int protection, int kind) {
  void* at = file < 0 ? MAP_FAILED : mmap(NULL, bytes, protection, kind, file, 0);
  if (at != MAP_FAILED) printf("\"%s\": %lu, ", name, (unsigned long)at);
}

static int openPacketRing(void) {
  const struct tpacket_req ring = {kPage, 4, kPage, 4};
  const int file = socket(AF_PACKET, SOCK_RAW, 0);  // with no protocol, it receives nothing
  return setsockopt(file, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) == 0 ? file : -1;
}

static NOINLINE void lose(void) { escape(calloc(1, 7000)); }

int main(int argc, char** argv) {
  const int writable = PROT_READ | PROT_WRITE;
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof event,
                                  .config = PERF_COUNT_SW_DUMMY,
                                  .exclude_kernel = 1};
  struct io_uring_params ring = {0};
  useStaticOutputBuffer();
  printf("{");
  map("perf", syscall(SYS_perf_event_open, &event, 0, -1, -1, 0), 2 * kPage, writable, MAP_SHARED);
  map("io_uring", syscall(SYS_io_uring_setup, 4, &ring), kPage, writable, MAP_SHARED);
  map("packet", openPacketRing(), 4 * kPage, writable, MAP_SHARED);
  if (argc > 1) map("file", open(argv[1], O_RDONLY), kPage, PROT_READ, MAP_PRIVATE);
  printf("\"pid\": %d}\n", getpid());
  lose();
  scrub();
  awaitLine();
  return 0;
}
