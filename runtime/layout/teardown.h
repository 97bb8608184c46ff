// What memwalk and libmemwalk-annotate agree on for teardown and kept blocks. The two may be of
// different builds and word sizes.
#pragma once

#include <stdint.h>

// `memwalk leaks` asks for teardown by an entry of this type in the command's auxiliary vector.
// Its value is the command's pid, so that a forked child can tell that it is not meant.
enum { MEMWALK_AT_TEARDOWN = 0x4d575401 };

// The exiting thread then stops for memwalk before and after the hooks, by queueing itself SIGURG
// with one of these as its value. That signal is ignored by default, should memwalk have died.
enum MemwalkTeardownNotice {
  MEMWALK_TEARDOWN_BEGINS = 0x4d575402,
  MEMWALK_TEARDOWN_ENDS,
};

#define MEMWALK_KEPT_MAGIC UINT64_C(0x9d5450454b574d89)  // "\x89MWKEPT\x9d"
enum { MEMWALK_KEPT_VERSION = 1, MEMWALK_KEPT_ALIGNMENT = 64 };

// Each module that contains the library has one in its initialised data, aligned to
// MEMWALK_KEPT_ALIGNMENT. Every version begins with the first three fields.
struct MemwalkKeptAnchor {
  uint64_t magic;
  uint64_t self;  // its own address, once a block has been marked
  uint64_t version;
  uint64_t table;  // the address of a MemwalkKeptTable, or 0
};

// `slots` 64-bit words follow this header. Each is a marked address or one of the two values below,
// in no order. A table is complete before the anchor points to it, and each change is a single
// store.
struct MemwalkKeptTable {
  uint64_t slots;
};
enum { MEMWALK_KEPT_EMPTY = 0, MEMWALK_KEPT_REMOVED = 1 };
