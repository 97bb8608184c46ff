// A code log: what JIT compilers did with their code memory, and when.
//
// It is records end to end, with no file header, so that any number of processes can append to it,
// each record in one write. They are little-endian, and the same from a 32-bit writer.
// A writer that cannot go on appends a zero byte, which a reader reports as a cut-off log.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MEMWALK_JIT_LOG_VARIABLE "MEMWALK_JIT_LOG"

enum {
  MEMWALK_JIT_MAGIC = 0x4c4a776d,  // "mwJL"
  MEMWALK_JIT_LOG_VERSION = 1,
};

// A reader skips a kind that it does not know.
enum MemwalkJitKind {
  // Comes before a writer's first record in each process. `text` is the runtime's name. `address`
  // is a number that fork keeps and exec changes. `extent` is the pid from which this process was
  // forked with its code, or 0.
  MEMWALK_JIT_START = 1,
  // `extent` bytes of code, named `text`, in the domain `domain`.
  MEMWALK_JIT_LOAD = 2,
  // The code that starts at `address` now starts at `extent`.
  MEMWALK_JIT_MOVE = 3,
  // All code in `extent` bytes ends; if that is 0, the code that starts at `address`. `text` is
  // why.
  MEMWALK_JIT_UNLOAD = 4,
};

enum MemwalkJitLoadFlags {
  // If live code has this very range, `text` is another name for it.
  MEMWALK_JIT_MAY_BE_ALIAS = 1,
  // The runtime announces code some time after it can first run.
  MEMWALK_JIT_LATE = 2,
};

// Followed by `text` and then `domain`, with no NULs and no padding.
struct MemwalkJitRecord {
  uint32_t magic;
  uint32_t checksum;  // of the rest of this header, then `text`, then `domain`
  uint8_t version;
  uint8_t kind;
  uint16_t flags;
  uint32_t pid;
  uint32_t text_bytes;
  uint32_t domain_bytes;
  uint64_t time;  // CLOCK_MONOTONIC, in nanoseconds
  uint64_t address;
  uint64_t extent;
};

static inline uint64_t memwalkJitMix(uint64_t sum, const void* data, size_t size) {
  const unsigned char* bytes = (const unsigned char*)data;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    if (size - at >= 8) {
      __builtin_memcpy(&word, bytes + at, 8);
    } else {
      for (size_t i = size; i-- > at;) word = word << 8 | bytes[i];
    }
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    sum ^= sum >> 32;
  }
  return sum;
}

static inline uint32_t memwalkJitChecksum(const struct MemwalkJitRecord* record, const char* text,
                                          const char* domain) {
  const size_t first = offsetof(struct MemwalkJitRecord, version);
  uint64_t sum = memwalkJitMix(1, (const char*)record + first, sizeof *record - first);
  sum = memwalkJitMix(sum, text, record->text_bytes);
  return (uint32_t)memwalkJitMix(sum, domain, record->domain_bytes);
}
