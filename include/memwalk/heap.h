/* Walks the heap of this process, another, a core file, or any memory that the caller can read.
 * Link with libmemwalk.
 *
 * Opening takes a copy, and every answer is about that instant. No lock of the target's is held
 * afterwards, so a visitor may allocate, free, and call any function here but memwalk_heap_close.
 * Threads may share a heap. Whatever a heap hands out is valid until it is closed, except for the
 * array of a batch, which lasts for that one call. No function is async-signal-safe.
 *
 * A function that returns int gives 0, or one of these, with the cause in memwalk_last_error():
 *   EINVAL  an argument is wrong: a null pointer, a zone that is not there
 *   EIO     the target, or a plug-in, cannot be opened
 *   ENOMEM  there is too little memory
 * A damaged heap is no error: it opens, with `complete` 0 and a warning that says where. */
#ifndef MEMWALK_HEAP_H
#define MEMWALK_HEAP_H

#include <memwalk/target.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memwalk_heap memwalk_heap;
struct memwalk_allocator;

/* The MEMWALK_SDK_VERSION of the libmemwalk that is loaded. */
MEMWALK_API int memwalk_heap_version(void);

/* The cause of this thread's latest failed call, as one printable line. Never null. */
MEMWALK_API const char* memwalk_last_error(void);

/* ---- Opening ---- */

enum {
  MEMWALK_OPEN_READ_SWAPPED = 1, /* as --read-swapped */
  MEMWALK_OPEN_FORK = 2          /* as --fork; only for another process */
};

/* A null pointer in its place, or a zero in any field, asks for the default. A field or a flag that
 * is newer than the library, and not zero, gives EINVAL. */
typedef struct memwalk_options {
  size_t struct_size;
  uint64_t flags;             /* MEMWALK_OPEN_... */
  uint64_t max_pause_ns;      /* as --max-pause; only for another process */
  const char* sysroot;        /* as --sysroot */
  const char* tmpdir;         /* as --tmpdir */
  const char* const* plugins; /* as --plugin: paths, and then a null */
  /* Plug-ins that are linked into the caller, and then a null. See memwalk/allocator.h. */
  const struct memwalk_allocator* const* allocators;
} memwalk_options;

/* Each of these sets *heap, to null if it fails. */

/* This process. A forked helper stops its threads while their memory is copied, so the program's
 * atfork handlers run, and it gets a SIGCHLD. If Yama would forbid that, the helper is named with
 * PR_SET_PTRACER, in place of any earlier choice. Where it still cannot attach (under a debugger or
 * seccomp, say), a fork is read: that has every block, but its leak check is incomplete.
 * A heap that is open holds addresses, and may hide leaks from the next: close it first. */
MEMWALK_API int memwalk_heap_open_self(const memwalk_options* options, memwalk_heap** heap);

/* A process, which is paused while it is copied; your own pid is opened as by
 * memwalk_heap_open_self. The caller traces it meanwhile, so none of its threads may wait for that
 * pid, or for any child. */
MEMWALK_API int memwalk_heap_open_pid(int pid, const memwalk_options* options, memwalk_heap** heap);

/* A core file or a snapshot, compressed or not. It is mapped, and must not change while open. */
MEMWALK_API int memwalk_heap_open_core(const char* path, const memwalk_options* options,
                                       memwalk_heap** heap);

/* A thread's registers, in the formats of ptrace and of core files. */
typedef struct memwalk_thread {
  int32_t id;
  const void* registers; /* NT_PRSTATUS: the target's struct user_regs_struct */
  size_t registers_size;
  const void* vector_registers; /* NT_X86_XSTATE or NT_FPREGSET; may be null */
  size_t vector_registers_size;
} memwalk_thread;

/* A Linux process, x86-64 or i386, that only the caller can reach: in an emulator, behind a debug
 * stub, or in a dump of another format. It must not run while it is being opened. */
typedef struct memwalk_memory {
  size_t struct_size;
  /* Fills `into` and returns 0, or returns nonzero if it cannot. It is asked for whole pages, of
   * every readable mapping that is anonymous, writable or a module's, and a read that fails is
   * tried again page by page. It is called only during the opening, and on that thread. */
  int (*read)(void* context, uint64_t address, void* into, size_t size);
  void* context;
  const memwalk_mapping* mappings; /* whole pages of 4096 bytes, disjoint, in any order */
  size_t mapping_count;
  const memwalk_thread* threads; /* all of them; with none, a leak check is incomplete */
  size_t thread_count;
  uint64_t entry_point; /* any address in the program's file; 0 takes the lowest file with code */
  uint32_t word_size;   /* 4 or 8 */
  int32_t pid;          /* the id of its first thread, or 0 */
} memwalk_memory;

MEMWALK_API int memwalk_heap_open_memory(const memwalk_memory* memory,
                                         const memwalk_options* options, memwalk_heap** heap);

/* No other call on `heap` may be under way. Does nothing with null. */
MEMWALK_API void memwalk_heap_close(memwalk_heap* heap);

/* ---- Zones ---- */

/* A block's bytes are its usable size, as malloc_usable_size would say. */
typedef struct memwalk_tally {
  uint64_t blocks;
  uint64_t bytes;
} memwalk_tally;

/* Text from the target is made printable, here and below. */
typedef struct memwalk_heap_info {
  size_t struct_size;
  int32_t pid; /* 0 if unknown */
  uint32_t word_size;
  uint32_t zone_count;
  int32_t complete;            /* 0 if blocks may be missing or miscounted */
  const char* const* warnings; /* sentences, and then a null */
  memwalk_tally used;          /* less the bytes that one zone's blocks have lent to another zone */
  memwalk_tally free;
} memwalk_heap_info;

/* Null only if `heap` is. */
MEMWALK_API const memwalk_heap_info* memwalk_heap_describe(const memwalk_heap* heap);

typedef struct memwalk_free_list {
  const char* name; /* for glibc: tcache, fast, unsorted, small, large or top */
  memwalk_tally free;
} memwalk_free_list;

/* A part of an allocator's memory that it manages as one: a glibc arena, or a pool. */
typedef struct memwalk_zone {
  size_t struct_size;
  const char* allocator;
  const char* name;
  memwalk_tally used;
  memwalk_tally free;
  const memwalk_free_list* free_lists;
  size_t free_list_count;
} memwalk_zone;

/* Zones are numbered from 0. Null past the last. */
MEMWALK_API const memwalk_zone* memwalk_heap_zone(const memwalk_heap* heap, uint32_t zone);

/* ---- Blocks and regions ---- */

#define MEMWALK_ALL_ZONES UINT32_MAX

enum { MEMWALK_USED = 1, MEMWALK_FREE = 2 };

typedef struct memwalk_block {
  uint64_t address;
  uint64_t size;
  uint32_t zone;
  uint32_t state;   /* MEMWALK_USED or MEMWALK_FREE */
  const char* list; /* the name in its zone's free_lists; null if it is used */
} memwalk_block;

/* `count` is at least 1. Return 0 to go on; anything else ends the walk, with ECANCELED. */
typedef int memwalk_block_visitor(void* context, const memwalk_block* blocks, size_t count);

/* Visits the blocks of a zone, or of MEMWALK_ALL_ZONES, in batches. Those of one zone come in
 * address order. A block may hold another zone's, as a malloc block holds a pool's chunks.
 * `states` is MEMWALK_USED, MEMWALK_FREE, or both together. */
MEMWALK_API int memwalk_heap_each_block(const memwalk_heap* heap, uint32_t zone, uint32_t states,
                                        memwalk_block_visitor* visit, void* context);

enum {
  MEMWALK_BLOCKS_REGION = 1,     /* its used and free blocks, and the overhead between them */
  MEMWALK_BOOKKEEPING_REGION = 2 /* its own state and reserves, outside those */
};

typedef struct memwalk_region {
  uint64_t address;
  uint64_t size;
  uint32_t zone;
  uint32_t kind; /* MEMWALK_..._REGION */
} memwalk_region;

typedef int memwalk_region_visitor(void* context, const memwalk_region* regions, size_t count);

/* Like memwalk_heap_each_block, for the memory that zones hold. One zone's region may lie within
 * another zone's. */
MEMWALK_API int memwalk_heap_each_region(const memwalk_heap* heap, uint32_t zone,
                                         memwalk_region_visitor* visit, void* context);

/* Sets *block to the innermost block, used or free, that holds `address`, or returns ENOENT. */
MEMWALK_API int memwalk_heap_find(const memwalk_heap* heap, uint64_t address, memwalk_block* block);

/* Copies the target's bytes as they were. Returns EFAULT if some are unknown: those read as 0. */
MEMWALK_API int memwalk_heap_read(const memwalk_heap* heap, uint64_t address, void* into,
                                  size_t size);

/* ---- Leaks ---- */

/* Later versions may add kinds. */
enum {
  MEMWALK_LEAK_DEFINITE = 1,   /* no live memory leads to it */
  MEMWALK_LEAK_INDIRECT = 2,   /* the same, but another lost block points to it */
  MEMWALK_LEAK_POSSIBLE = 3,   /* every way to it has a pointer into the middle of a block */
  MEMWALK_LEAK_GARBAGE = 4,    /* unreachable, and a collector will free it */
  MEMWALK_LEAK_INTENTIONAL = 5 /* marked as kept on purpose */
};

typedef struct memwalk_leak {
  uint64_t address;
  uint64_t size; /* with any bytes that it has lent to another zone, which the tallies leave out */
  uint32_t zone;
  uint32_t kind; /* MEMWALK_LEAK_... */
} memwalk_leak;

typedef struct memwalk_leaks {
  size_t struct_size;
  int32_t complete;            /* 0 if blocks or roots are missing: the verdicts may be wrong */
  const char* const* warnings; /* the heap's and the check's own, and then a null */
  const memwalk_leak* leaks;   /* each block that is not still reachable */
  size_t leak_count;
  memwalk_tally definite, indirect, possible, garbage, intentional, reachable;
} memwalk_leaks;

/* Checks as `memwalk leaks` does, the first time that it is called, and sets *leaks. Returns
 * ENOTSUP if no allocator of the target's could be read, so that no count is known. */
MEMWALK_API int memwalk_heap_check_leaks(memwalk_heap* heap, const memwalk_leaks** leaks);

#ifdef __cplusplus
}
#endif

#endif
