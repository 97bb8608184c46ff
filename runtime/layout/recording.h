// The recorder's tables, as memwalk reads them from a file, a process or a core. They are the same
// for both word sizes. preload.h says how recording is turned on.
//
// A recording is a run of bytes that starts with a MemwalkRecording and refers to its parts by
// offset. In a file, that is the file's offset. In memory, MemwalkRecorderAnchor translates it to
// an address. An item is complete before it is counted or linked, so the tables can be read at any
// instant, though a tally may be off by the calls that were under way.
//
// Addresses of blocks and mappings are stored with all 64 bits inverted, to hide them from scans.
#pragma once

#include <stdint.h>

#define MEMWALK_RECORDING_MAGIC UINT64_C(0x0a44434552574d89)  // "\x89MWRECD\n"
#define MEMWALK_RECORDER_MAGIC UINT64_C(0x9d48434e41574d89)   // "\x89MWANCH\x9d"
#define MEMWALK_SCRATCH UINT64_MAX

enum {
  MEMWALK_RECORDING_VERSION = 2,
  MEMWALK_RECORDER_ALIGNMENT = 64,
  MEMWALK_RECORDER_SEGMENTS = 256,
  MEMWALK_RECORDER_LEAST_SEGMENT_BYTES = 256 << 10,
  MEMWALK_RECORDED_PATH_BYTES = 1024,
  MEMWALK_RECORDED_BUILD_ID_BYTES = 32,
  MEMWALK_RECORDED_FAILURES = 16,
  MEMWALK_RECORDED_DEPTH = 256,
  MEMWALK_RECORDED_SIZE_CLASSES = 64,
  MEMWALK_RECORDED_MOMENTS = 128,
  MEMWALK_RECORDED_SHARES = 16,
  MEMWALK_RECORDED_FUNCTION_BYTES = 88,
  MEMWALK_RECORDED_FILE_BYTES = 224,
};

// One of the recorder's mappings. No chunk spans two.
struct MemwalkRecorderSegment {
  uint64_t address;
  uint64_t bytes;
  uint64_t offset;  // in the recording, or MEMWALK_SCRATCH for memory that is no part of it
};

// This is in the initialised data of the preloaded library, aligned to MEMWALK_RECORDER_ALIGNMENT.
// Every version begins with the first three fields. A scan for pointers must leave out all the
// segments.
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

// Why a recording stopped. Its tables then show the moment when it stopped, and the blocks in them
// may since have been freed.
enum MemwalkRecordingStop {
  MEMWALK_STILL_RECORDING,
  MEMWALK_STOPPED_BY_MEMORY,      // a mapping was refused
  MEMWALK_STOPPED_BY_FILE,        // it could not be opened or made longer
  MEMWALK_STOPPED_BY_CAPACITY,    // too many stacks or segments
  MEMWALK_STOPPED_BY_OWN_MALLOC,  // the program has a malloc built in
  MEMWALK_STOPPED_BY_EXEC,        // it ran a program by exec that cannot be preloaded
  MEMWALK_STOPPED_BY_LOCK,        // a thread was suspended for seconds inside the recorder
  MEMWALK_STOPPED_BY_SECCOMP,     // the program's filter forbids a call that the recorder needs
  MEMWALK_STOPPED_BY_TRUNCATION,  // the file was cut short or overwritten, or its disk failed
  MEMWALK_STOPPED_BY_SIGNAL,      // a SIGBUS was sent to a thread that wanted it blocked
};

enum MemwalkRecordingFlag {
  MEMWALK_RECORDING_WIPES = 1,   // stale heap addresses are removed from each new block
  MEMWALK_RECORDING_FORKED = 2,  // it began at a fork: the inherited blocks have no records
};

// libstdc++'s operator new is not among these. It is recorded as a malloc, with operator new as the
// innermost frame.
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
  // Version 2 added the rest.
  MEMWALK_SIZES,         // 64-bit counts of calls: see memwalkSizeClassOf
  MEMWALK_MOMENTS,       // MemwalkRecordedMoment, in one chunk
  MEMWALK_PYTHON_LINES,  // MemwalkRecordedPythonLine
  MEMWALK_TABLES,
  MEMWALK_FIRST_TABLES = MEMWALK_SIZES,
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
  uint64_t tables[MEMWALK_FIRST_TABLES];  // NOLINT(modernize-*): see memwalkNewestChunk
  uint64_t peakBytes;   // requested by the blocks that were live together, within 1%
  uint64_t peakNumber;  // rises with each new peak
  uint32_t peakTime;
  uint32_t latestTime;    // of the latest allocation
  uint64_t failureCount;  // failure N, from 0, is at N % MEMWALK_RECORDED_FAILURES
  struct MemwalkRecordedFailure failures[MEMWALK_RECORDED_FAILURES];  // NOLINT(modernize-*)
  char program[MEMWALK_RECORDED_PATH_BYTES];                          // NOLINT(modernize-*)
  // Version 1 ends here.
  uint64_t laterTables[MEMWALK_TABLES - MEMWALK_FIRST_TABLES];  // NOLINT(modernize-*)
  uint64_t sampleBytes;  // 0 if every block is recorded: see memwalkWeightOf
};

// The place that has the offset of the table's newest chunk, or 0.
static inline uint64_t* memwalkNewestChunk(struct MemwalkRecording* header,
                                           enum MemwalkTable table) {
  return table < MEMWALK_FIRST_TABLES ? &header->tables[table]
                                      : &header->laterTables[table - MEMWALK_FIRST_TABLES];
}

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
  // It adds lines of Python to another stack. The `site` of its innermost node is that stack's
  // number, and those of its other nodes are in MEMWALK_PYTHON_LINES.
  MEMWALK_STACK_PYTHON,
};

// The names are UTF-8. One that is too long loses its start.
struct MemwalkRecordedPythonLine {
  uint32_t line;                                   // 0 if it has none
  uint32_t isEntry;                                // native code called its function
  char function[MEMWALK_RECORDED_FUNCTION_BYTES];  // NOLINT(modernize-avoid-c-arrays)
  char file[MEMWALK_RECORDED_FILE_BYTES];          // NOLINT(modernize-avoid-c-arrays)
};

struct MemwalkRecordedStack {
  uint32_t node;  // the innermost frame, which made the call; the recorder's frames are left out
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
  // How often the thread's next call freed a block of this stack and of the same size. Version 1
  // lacks this field.
  uint64_t temporary;
};

// A sampled recording has every block of at least half of `sampleBytes`. A smaller block is in it
// with a probability of its size over `sampleBytes`. The tallies, the peak, the sizes and the
// moments count each block by this weight, in which blocks are in sixteenths. Mappings are exact.
enum { MEMWALK_WEIGHT_UNIT = 16, MEMWALK_MOST_SAMPLE_BYTES = 64 << 20 };
static inline struct MemwalkRecordedAmount memwalkWeightOf(uint64_t bytes, uint32_t sampleBytes) {
  struct MemwalkRecordedAmount weight = {MEMWALK_WEIGHT_UNIT, bytes};
  if (bytes == 0 || bytes >= sampleBytes / 2) return weight;
  weight.blocks = (sampleBytes * MEMWALK_WEIGHT_UNIT + (uint32_t)bytes / 2) / (uint32_t)bytes;
  weight.bytes = sampleBytes;
  return weight;
}

// Class N has the sizes up to 2 << N, and the least is that of 8 bytes. The chunks of MEMWALK_SIZES
// all begin with class 0: add them.
static inline unsigned memwalkSizeClassOf(uint64_t bytes) {
  return 63 ^ __builtin_clzll((bytes - (bytes != 0 ? 1 : 0)) | 7);
}

// The heap at one time. When the chunk is full, every other moment goes, and they come half as
// often from then on.
struct MemwalkRecordedShare {
  uint64_t bytes;
  uint64_t stack;  // 0 if this item is unused
};
struct MemwalkRecordedMoment {
  uint32_t time;
  uint32_t hasShares;
  uint64_t liveBytes;      // as precise as the peak
  uint64_t residentBytes;  // with the recorder's own; 0 if it is not known
  struct MemwalkRecordedShare shares[MEMWALK_RECORDED_SHARES];  // NOLINT(modernize-*): the largest
};

// An anonymous mapping that the program made, or what is left of it. The mappings that the
// allocator and libc make internally, such as threads' stacks, are not recorded.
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

// A block that is freed leaves this in its cell, until another block takes the cell. The stack's
// bits are 0, and the eighth is as before. Above those come the stack that allocated the block, the
// site that freed it (either is 0 if it does not fit) and a last bit that is set.
enum { MEMWALK_FREED_STACK_BITS = 18, MEMWALK_FREED_SITE_BITS = 19 };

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
