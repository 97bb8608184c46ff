// The recorder's tables, as memwalk reads them from a file, a process or a core. They are the same
// for both word sizes. preload.h says how recording is turned on.
//
// A recording is a run of bytes that starts with a MemwalkRecording and refers to its parts by
// offset. In a file, that is the file's offset. In memory, MemwalkRecorderAnchor translates it.
// Whatever is counted or linked is already whole, so the tables can be read at any instant, though
// a tally may be off by the calls that were under way.
//
// Addresses of blocks and mappings are stored with all 64 bits inverted, to hide them from scans.
#pragma once

#include <stdint.h>

#define MEMWALK_RECORDING_MAGIC UINT64_C(0x0a44434552574d89)  // "\x89MWRECD\n"
#define MEMWALK_RECORDER_MAGIC UINT64_C(0x9d48434e41574d89)   // "\x89MWANCH\x9d"
#define MEMWALK_SCRATCH UINT64_MAX

enum {
  MEMWALK_RECORDING_VERSION = 1,
  MEMWALK_RECORDER_ALIGNMENT = 64,
  MEMWALK_RECORDER_SEGMENTS = 256,
  MEMWALK_RECORDER_LEAST_SEGMENT_BYTES = 256 << 10,
  MEMWALK_RECORDED_PATH_BYTES = 1024,
  MEMWALK_RECORDED_BUILD_ID_BYTES = 32,
  MEMWALK_RECORDED_FAILURES = 16,
  MEMWALK_RECORDED_DEPTH = 256,
};

// One of the recorder's mappings. No chunk spans two.
struct MemwalkRecorderSegment {
  uint64_t address;
  uint64_t bytes;
  uint64_t offset;  // in the recording, or MEMWALK_SCRATCH for memory that is no part of it
};

// In the initialised data of the preloaded library, so aligned. Every version begins with the first
// three fields. A scan for pointers must leave out all the segments.
struct MemwalkRecorderAnchor {
  uint64_t magic;
  uint64_t self;  // its own address, or 0 if recording was not asked for
  uint64_t version;
  uint64_t run;  // as in the MemwalkRecording
  // Set when the tables are in this file, whose pages a core usually lacks.
  char path[MEMWALK_RECORDED_PATH_BYTES];  // NOLINT(modernize-avoid-c-arrays)
  uint32_t stop;                           // as in the MemwalkRecording, which may not exist
  uint32_t stopError;
  uint64_t segmentCount;
  struct MemwalkRecorderSegment segments[MEMWALK_RECORDER_SEGMENTS];  // NOLINT(modernize-*)
};

// Once it has stopped, the tables show that instant: their blocks may since have been freed.
enum MemwalkRecordingStop {
  MEMWALK_STILL_RECORDING,
  MEMWALK_STOPPED_BY_MEMORY,      // a mapping was refused
  MEMWALK_STOPPED_BY_FILE,        // it could not be opened or made longer
  MEMWALK_STOPPED_BY_CAPACITY,    // too many stacks or segments
  MEMWALK_STOPPED_BY_OWN_MALLOC,  // the program has a malloc built in
  MEMWALK_STOPPED_BY_EXEC,        // it became a program that takes no preloaded library
  MEMWALK_STOPPED_BY_LOCK,        // a thread was suspended for seconds inside the recorder
  MEMWALK_STOPPED_BY_SECCOMP,     // the program's filter forbids a call that the recorder needs
  MEMWALK_STOPPED_BY_TRUNCATION,  // the file was cut short or overwritten, or its disk failed
  MEMWALK_STOPPED_BY_SIGNAL,      // a SIGBUS was sent to a thread that wanted it blocked
};

enum MemwalkRecordingFlag {
  MEMWALK_RECORDING_WIPES =
      1,  // stale heap addresses are removed from blocks as they are handed out
  MEMWALK_RECORDING_FORKED = 2,  // it began at a fork: the inherited blocks have no records
};

// libstdc++'s operator new is not among these: it is the innermost frame of a malloc.
enum MemwalkRecordedCall {
  // The values below this one are those of MemwalkMallocCall.
  MEMWALK_CALL_NEW = 8,
  MEMWALK_CALL_NEW_ARRAY,
  MEMWALK_CALL_EXTENDED,  // mallocx, tc_malloc, mi_malloc and the like
  MEMWALK_CALL_MMAP,
  MEMWALK_CALL_MREMAP,
};

// Each table is a list of chunks, newest first. `count` items follow a chunk's header.
// Unless the table says otherwise, `key` is the number of the first, and numbers start at 1.
struct MemwalkChunk {
  uint64_t next;  // an offset, lower than this chunk's, or 0
  uint64_t key;
  uint32_t count;
  uint32_t shift;  // of MEMWALK_BLOCKS only
};

enum MemwalkTable {
  MEMWALK_MODULES,   // MemwalkRecordedModule
  MEMWALK_SITES,     // MemwalkRecordedSite
  MEMWALK_NODES,     // MemwalkRecordedNode
  MEMWALK_STACKS,    // MemwalkRecordedStack
  MEMWALK_TALLIES,   // MemwalkRecordedTally, numbered as the stacks are, and from 0
  MEMWALK_BLOCKS,    // 64-bit cells: see below
  MEMWALK_MAPPINGS,  // MemwalkRecordedMapping
  MEMWALK_TABLES,
};

struct MemwalkRecordedFailure {
  uint64_t bytes;  // UINT64_MAX if count times size overflowed
  uint32_t stack;
  uint32_t time;
};

struct MemwalkRecording {
  uint64_t magic;
  uint32_t version;
  uint32_t wordBytes;
  uint64_t run;  // new after each fork and exec: a core and a file belong together if theirs agree
  uint32_t pid;
  uint32_t flags;      // MemwalkRecordingFlag
  uint64_t began;      // CLOCK_MONOTONIC, in nanoseconds
  uint64_t beganReal;  // CLOCK_REALTIME, likewise
  uint32_t stop;       // MemwalkRecordingStop
  uint32_t stopError;  // an errno, or 0
  uint64_t skipped;    // allocations that have no record, as when a signal interrupted the recorder
  uint64_t tables[MEMWALK_TABLES];  // NOLINT(modernize-*): the offset of the newest chunk, or 0
  uint64_t peakBytes;               // requested by the blocks that were live together, within 1%
  uint64_t peakNumber;              // rises with each new peak
  uint32_t peakTime;
  uint32_t latestTime;    // of the latest allocation
  uint64_t failureCount;  // failure N, from 0, is at N % MEMWALK_RECORDED_FAILURES
  struct MemwalkRecordedFailure failures[MEMWALK_RECORDED_FAILURES];  // NOLINT(modernize-*)
  char program[MEMWALK_RECORDED_PATH_BYTES];                          // NOLINT(modernize-*)
};

// Only modules that appear in a stack are listed. Their ranges may overlap after a dlclose.
struct MemwalkRecordedModule {
  uint64_t start;
  uint64_t end;
  uint64_t bias;        // what was added to the addresses in the file
  uint32_t generation;  // how many modules had been unloaded when this was first seen
  uint32_t isLoaded;
  uint64_t buildIdBytes;
  uint8_t buildId[MEMWALK_RECORDED_BUILD_ID_BYTES];  // NOLINT(modernize-avoid-c-arrays)
  char path[MEMWALK_RECORDED_PATH_BYTES];            // NOLINT(modernize-avoid-c-arrays)
};

struct MemwalkRecordedSite {
  uint64_t address;        // a return address, as backtrace() gives it
  uint32_t module;         // 0 for none, as in JIT code
  uint32_t isInterrupted;  // by a signal: the address is of the instruction itself
};

struct MemwalkRecordedNode {
  uint32_t caller;  // a node with a lower number, or 0
  uint32_t site;
};

enum MemwalkStackEnd {
  MEMWALK_STACK_WHOLE,
  MEMWALK_STACK_NO_RULE,   // its outermost frame has no usable unwinding rule
  MEMWALK_STACK_TOO_DEEP,  // only the innermost MEMWALK_RECORDED_DEPTH frames were kept
  MEMWALK_STACK_FOREIGN,   // it ended outside the thread's own stack, as a coroutine's does
};

struct MemwalkRecordedStack {
  uint32_t node;  // the innermost frame, which made the call. None is the recorder's own.
  uint32_t time;  // when it was first seen
  uint16_t call;  // MemwalkRecordedCall
  uint16_t end;   // MemwalkStackEnd
};

// Threads keep separate tallies, so several chunks may cover one stack: add them, modulo 2^64.
// A tally's share of the peak is its `atPeak` if its `peakNumber` is the recording's, and otherwise
// its `live`. Mappings count only as `allocated`.
struct MemwalkRecordedAmount {
  uint64_t blocks;
  uint64_t bytes;
};
struct MemwalkRecordedTally {
  struct MemwalkRecordedAmount allocated;
  struct MemwalkRecordedAmount live;
  struct MemwalkRecordedAmount atPeak;
  uint64_t peakNumber;
};

// An anonymous mapping that the program made, or what is left of it. Those of the allocator and of
// libc's insides, such as threads' stacks, are not seen.
struct MemwalkRecordedMapping {
  uint64_t invertedStart;
  uint64_t bytes;
  uint32_t stack;  // 0 if this item is unused
  uint32_t time;
};

// Cell I of a chunk of MEMWALK_BLOCKS is a live block unless its stack is 0. The block's address is
//   ~key + (I << shift) + 8 * eighth
// If its size is MEMWALK_CELL_LARGE, the true size is the next cell >> MEMWALK_CELL_STACK_BITS.
// The fields, from the lowest bit up:
enum {
  MEMWALK_CELL_STACK_BITS = 24,
  MEMWALK_CELL_EIGHTH_BITS = 2,
  MEMWALK_CELL_SIZE_BITS = 12,
  MEMWALK_CELL_TIME_BITS = 26,
  MEMWALK_CELL_LARGE = (1 << MEMWALK_CELL_SIZE_BITS) - 1,
};

// A time is a small floating-point count of milliseconds since `began`. It comes from the coarse
// clock, which lags by up to a tick of the kernel's (10 ms at most).
enum { MEMWALK_TIME_FRACTION_BITS = 22 };
static inline uint64_t memwalkMillisecondsOf(uint32_t time) {
  const uint32_t exponent =
      (time & ((1U << MEMWALK_CELL_TIME_BITS) - 1)) >> MEMWALK_TIME_FRACTION_BITS;
  const uint64_t one = UINT64_C(1) << MEMWALK_TIME_FRACTION_BITS;
  const uint64_t fraction = time & (one - 1);
  return exponent == 0 ? fraction : (one + fraction) << (exponent - 1);
}
