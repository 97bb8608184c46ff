// What a command under `memwalk leaks` has said through LeakSanitizer's interface and Valgrind's
// client requests. The preloaded library writes it, and memwalk of the same build reads it. Every
// structure is the same in a 32-bit and a 64-bit target.
#pragma once

#include <stdint.h>

#define MEMWALK_ANNOTATIONS_MAGIC UINT64_C(0x9d4f4e4e41574d89)  // "\x89MWANNO\x9d"
enum { MEMWALK_ANNOTATIONS_ALIGNMENT = 64 };

// A program seldom exports the functions that LeakSanitizer calls. So memwalk looks them up in its
// symbol table, and gives their addresses, as the file has them, in the auxiliary vector.
enum {
  MEMWALK_AT_DEFAULT_OPTIONS = 0x4d575410,
  MEMWALK_AT_DEFAULT_SUPPRESSIONS,
  MEMWALK_AT_IS_TURNED_OFF,
};

enum MemwalkAnnotationKind {
  MEMWALK_ANNOTATION_UNUSED,
  MEMWALK_ANNOTATION_IGNORED,      // an address in a block that is no leak
  MEMWALK_ANNOTATION_ROOT_REGION,  // its owner is its size
  MEMWALK_ANNOTATION_BLOCK,        // of MALLOCLIKE_BLOCK
  MEMWALK_ANNOTATION_POOL,         // its owner is its key, and `bytes` has its flags
  MEMWALK_ANNOTATION_CHUNK,        // its owner is its pool's key
  MEMWALK_ANNOTATION_SERVED,       // an address in a module whose client requests reach us
};

// Addresses are inverted, so that the table holds no block.
struct MemwalkAnnotation {
  uint64_t invertedOwner;
  uint64_t invertedStart;
  uint64_t bytes;
  uint32_t kind;   // written last
  uint32_t stack;  // in the recording, or 0
  uint32_t left;   // these two are the library's own index
  uint32_t right;
};

// A thread that wants a leak check sets `check` and `liveStack`, and queues itself SIGURG with this
// value, in the way that teardown.h describes. memwalk writes `answer` before the thread goes on.
enum { MEMWALK_CHECK_NOTICE = 0x4d570201 };

enum MemwalkCheckKind {
  MEMWALK_NO_CHECK,
  MEMWALK_CHECK_FATAL,        // __lsan_do_leak_check
  MEMWALK_CHECK_RECOVERABLE,  // __lsan_do_recoverable_leak_check
  MEMWALK_CHECK_FULL,         // VALGRIND_DO_LEAK_CHECK
  MEMWALK_CHECK_QUICK,        // VALGRIND_DO_QUICK_LEAK_CHECK
};

enum MemwalkCheckResult { MEMWALK_UNCHECKED, MEMWALK_NO_LEAKS, MEMWALK_LEAKS };

enum { MEMWALK_LEAK_COUNTS = 4 };  // lost, possibly lost, reachable and suppressed

struct MemwalkCheckAnswer {
  uint64_t bytes[MEMWALK_LEAK_COUNTS];
  uint64_t blocks[MEMWALK_LEAK_COUNTS];
  uint32_t result;
  uint32_t exitStatus;  // with which a fatal check ends the program, unless it is 0
};

// Why the program wants no leak to be reported.
enum MemwalkTurnedOff { MEMWALK_TURNED_ON, MEMWALK_TURNED_OFF, MEMWALK_CHECKED_ALREADY };

struct MemwalkAnnotationText {
  uint64_t address;
  uint64_t bytes;
};

// In the library's initialised data, aligned to MEMWALK_ANNOTATIONS_ALIGNMENT.
struct MemwalkAnnotations {
  uint64_t magic;
  uint64_t table;  // the address of `count` of MemwalkAnnotation, in no order
  uint64_t count;
  struct MemwalkAnnotationText defaultOptions;
  struct MemwalkAnnotationText defaultSuppressions;
  uint64_t liveStack;  // during a check, the frames below this are the library's
  uint32_t check;
  uint32_t turnedOff;
  uint32_t anyIsMissing;    // for want of memory, or because an update could not have the lock
  uint32_t hasFailedCheck;  // a fatal check has found leaks
  struct MemwalkCheckAnswer answer;
};
