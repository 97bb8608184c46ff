// How Valgrind's client requests look in x86 code. The preloaded library finds them to serve them,
// and memwalk to say which were not served.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These instructions do nothing. The accumulator points to the request's number and its five
// arguments, and the data register has the default result.
#define MEMWALK_REQUEST_CODE_64 \
  "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb"
#define MEMWALK_REQUEST_CODE_32 "\xc1\xc7\x03\xc1\xc7\x0d\xc1\xc7\x1d\xc1\xc7\x13\x87\xdb"

enum MemwalkClientRequest {
  MEMWALK_RUNNING_ON_VALGRIND = 0x1001,
  MEMWALK_MALLOCLIKE_BLOCK = 0x1301,
  MEMWALK_FREELIKE_BLOCK,
  MEMWALK_CREATE_MEMPOOL,
  MEMWALK_DESTROY_MEMPOOL,
  MEMWALK_MEMPOOL_ALLOC,
  MEMWALK_MEMPOOL_FREE,
  MEMWALK_MEMPOOL_TRIM,
  MEMWALK_MOVE_MEMPOOL,
  MEMWALK_MEMPOOL_CHANGE,
  MEMWALK_MEMPOOL_EXISTS,
  MEMWALK_RESIZEINPLACE_BLOCK,
  MEMWALK_DO_LEAK_CHECK = 0x4d430006,
  MEMWALK_COUNT_LEAKS,
  MEMWALK_COUNT_LEAK_BLOCKS = 0x4d43000c,
};

// GLib describes its slices only under Valgrind, and a leak check turns those off anyway.
#define MEMWALK_GLIB_FILES "libglib-2.0.", "libgobject-2.0."

static inline bool memwalkIsLeakRequest(uint32_t number) {
  return (number >= MEMWALK_MALLOCLIKE_BLOCK && number <= MEMWALK_RESIZEINPLACE_BLOCK) ||
         number == MEMWALK_DO_LEAK_CHECK || number == MEMWALK_COUNT_LEAKS ||
         number == MEMWALK_COUNT_LEAK_BLOCKS;
}

// The bytes from a move's opcode to its immediate value, by its ModRM byte. No request is built at
// an absolute address.
static inline size_t memwalkBytesBeforeImmediate(uint8_t modRm) {
  const unsigned mode = modRm >> 6U;
  const size_t index = mode != 3 && (modRm & 7U) == 4 ? 1 : 0;
  return 2 + index + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

// Whether the code shortly before the request at `site` moves the number of one that bears on leaks
// into a register or into memory.
static inline bool memwalkBearsOnLeaks(const uint8_t* code, size_t site) {
  enum { kReach = 1024, kLongestMove = 7, kMoveToRegister = 0xb8, kMoveToMemory = 0xc7 };
  for (size_t at = site > kReach ? site - kReach : 1; at + sizeof(uint32_t) <= site; ++at) {
    uint32_t number = 0;
    __builtin_memcpy(&number, code + at, sizeof number);
    if (!memwalkIsLeakRequest(number)) continue;
    if ((code[at - 1] & ~7) == kMoveToRegister) return true;
    for (size_t back = 2; back <= kLongestMove && back <= at; ++back) {
      if (code[at - back] == kMoveToMemory &&
          memwalkBytesBeforeImmediate(code[at - back + 1]) == back)
        return true;
    }
  }
  return false;
}
