// The interface between memwalk and the library that it preloads. The two always come from the same
// build.
#pragma once

// The library's own variable is "LD_PRELOAD=" and its path, which begins like this. Right after the
// variable's NUL comes the variable that it displaced, or an empty string.
#define MEMWALK_PRELOAD_PREFIX "LD_PRELOAD=/proc/"

// The library records (see recording.h) if it finds this variable, which it also takes out:
//   MEMWALK_RECORD=WIPE[:PYTHON:SAMPLE],FD32,FD64,PATH
// WIPE is 1 to invalidate the stale heap addresses in each block as it is handed out, so that they
// hide no leak. With 0, no block is read or written.
// PYTHON is 1 to add Python's lines to the stacks, if the program is CPython.
// SAMPLE is the mean number of bytes between sampled blocks, or 0 to record them all.
// PATH is empty to keep the tables in memory. Otherwise it is the absolute path of a file that
// exists, which the library empties and fills. A forked child records in memory: it carries on with
// its copy of the tables, or starts afresh if they are in a file.
//
// A tracer puts both variables into each new program itself, and leaves FD32 and FD64 empty.
// Without a tracer they are open descriptors of the two libraries, which the library closes. Its
// own variable is then "LD_PRELOAD=/proc/PID/fd/FD", followed by ":" and the displaced value if
// there was one. When this process calls exec, the library sets up the same for the new program,
// where the recording starts again. A program that a child runs by exec is not recorded.
#define MEMWALK_RECORD_VARIABLE "MEMWALK_RECORD="

// The name of the files in memory that hold the libraries.
#define MEMWALK_PRELOAD_NAME "memwalk-preload"

// The library tells its tracer of a call that returned null by
//   madvise(size, count, MEMWALK_NOTICE + call)
// The kernel knows no such advice, and does nothing.
enum { MEMWALK_NOTICE = 0x4d570100 };

// Under `leaks`, a thread that is about to end a process with other threads queues itself SIGURG
// with this value, in the way that teardown.h describes.
enum { MEMWALK_EXIT_NOTICE = 0x4d570200 };

enum MemwalkMallocCall {
  MEMWALK_MALLOC,
  MEMWALK_CALLOC,
  MEMWALK_REALLOC,
  MEMWALK_MEMALIGN,
  MEMWALK_ALIGNED_ALLOC,
  MEMWALK_POSIX_MEMALIGN,
  MEMWALK_VALLOC,
  MEMWALK_PVALLOC,
  MEMWALK_MALLOC_CALLS,
};
