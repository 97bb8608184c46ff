/* Teaches memwalk an allocator. A plug-in is a shared library that defines memwalk_plugin(), and
 * needs no library of ours: `memwalk VERB --plugin FILE.so` loads it.
 *
 * It runs in memwalk, never in the target, which it sees only through a reader. So one plug-in
 * serves a process and a core file, 32-bit or 64-bit. What it reads may be damaged: it must not
 * trust a count or follow a list without a bound. It must not throw or longjmp. */
#ifndef MEMWALK_ALLOCATOR_H
#define MEMWALK_ALLOCATOR_H

#include <memwalk/target.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The target. It is valid until the function that was given it returns. */
typedef struct memwalk_reader memwalk_reader;
struct memwalk_reader {
  size_t struct_size;
  uint32_t word_size; /* of a pointer or a size_t: 4 or 8. Every target is little-endian. */
  const memwalk_mapping* mappings; /* in address order; a core file names only files */
  size_t mapping_count;

  /* Copies `size` bytes. Returns 0, or EFAULT if some are unknown: those are filled with zeros. */
  int (*read)(const memwalk_reader* reader, uint64_t address, void* into, size_t size);
  /* The word at `address`, or 0 if it is unknown. */
  uint64_t (*word)(const memwalk_reader* reader, uint64_t address);
  /* The address of a dynamic symbol, which stripping leaves, or 0 if no module defines it. */
  uint64_t (*symbol)(const memwalk_reader* reader, const char* name);
};

/* How a leak check treats the blocks of a region. */
enum {
  MEMWALK_REGION_POINTER_FREE = 1, /* their contents are not scanned */
  MEMWALK_REGION_ROOT = 2,         /* they are alive whatever points at them */
  MEMWALK_REGION_COLLECTED = 4,    /* once unreachable they are garbage, and no leak */
  MEMWALK_REGION_INTERIOR = 8      /* a pointer into one is as good as one to its start */
};

/* Where a walk puts what it finds: a zone, its regions, their blocks, and which of those are free.
 *
 * Each function copies its strings, and returns 0, or EINVAL if its arguments are impossible. The
 * report then says so and is marked incomplete, and the walk should leave the list that it is
 * following. That bounds any loop that makes one of these calls at each step, even in a cyclic
 * list. */
typedef struct memwalk_sink memwalk_sink;
struct memwalk_sink {
  size_t struct_size;

  /* Begins a zone: a part of the heap that is managed as one, such as an arena. */
  int (*zone)(memwalk_sink* sink, const char* name);
  /* Memory that the latest zone has taken, from the kernel or from another allocator, whose block
   * is then no leak. It is mapped, and overlaps no earlier region. What no block covers is
   * overhead, and is not scanned. `flags` are MEMWALK_REGION_... */
  int (*region)(memwalk_sink* sink, uint64_t address, uint64_t size, uint32_t flags);
  /* `count` blocks of `size` usable bytes (not 0), end to end, within one region declared earlier,
   * in any order. They count as used until free_block says otherwise. */
  int (*blocks)(memwalk_sink* sink, uint64_t address, uint64_t size, uint64_t count);
  /* The block that was declared at `address` is free, and reports put it under the name `list`. */
  int (*free_block)(memwalk_sink* sink, uint64_t address, const char* list);
  /* State of the latest zone that lies outside its regions. Pointers there keep nothing alive. */
  int (*bookkeeping)(memwalk_sink* sink, uint64_t address, uint64_t size);
  /* Marks the report incomplete. `problem` is a phrase: "this slab's header is overwritten". */
  void (*damage)(memwalk_sink* sink, uint64_t address, const char* problem);
};

enum {
  /* It takes the place of the process's malloc, so memwalk does not warn that it found no other
   * malloc. Its regions then lie in no other allocator's blocks. */
  MEMWALK_ALLOCATOR_IS_MALLOC = 1
};

/* Several targets may be read at once, so its functions must keep all their data in `state`. */
typedef struct memwalk_allocator {
  size_t struct_size;
  uint32_t sdk_version; /* MEMWALK_SDK_VERSION. An older memwalk refuses the plug-in. */
  uint32_t flags;       /* MEMWALK_ALLOCATOR_... */
  const char* name;     /* for reports: up to 32 of a-z, 0-9, - and _; not a built-in one's */
  size_t state_size;    /* at most 1 MiB. It starts as zeros, and is freed without a callback. */

  /* Returns nonzero if the target has this allocator. For a live process it is called twice: while
   * the process runs, only to prepare is_busy, and then with a new state on the copy. */
  int (*locate)(const memwalk_reader* reader, void* state);
  /* May be null. Returns nonzero if the running thread that was stopped at `program_counter` may be
   * changing the heap; memwalk then lets that thread run a little further. It is called during the
   * pause, so it must be quick, and its reader has no mappings and no symbols. */
  int (*is_busy)(const memwalk_reader* reader, const void* state, uint64_t program_counter);
  /* Describes the heap. The target has been copied by now, and does not change. */
  void (*walk)(const memwalk_reader* reader, const void* state, memwalk_sink* sink);
} memwalk_allocator;

/* The plug-in defines this. What it returns stays valid while the plug-in is loaded. */
MEMWALK_API const memwalk_allocator* memwalk_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
