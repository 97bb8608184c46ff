/* Frees data that a program builds once and keeps, such as caches and singletons, but only when
 * that is worth the time: under a leak checker, or on request.
 * Link with libmemwalk-annotate, or define MEMWALK_DISABLE, and each call does nothing.
 *
 * Any thread may call these, and so may a hook. A signal handler may not. None calls malloc,
 * except as atexit may. Those that return an int give 0 or an errno. */
#ifndef MEMWALK_TEARDOWN_H
#define MEMWALK_TEARDOWN_H

#include "base.h"

/* The most bytes in a subsystem's name, without its NUL. */
#define MEMWALK_SUBSYSTEM_NAME_MAX 63

#ifndef MEMWALK_DISABLE

#ifdef __cplusplus
extern "C" {
#endif

/* Has hook(argument) called once: by memwalk_teardown, or else at exit if a leak checker is
 * watching (`memwalk leaks -- COMMAND`, Memcheck, LeakSanitizer or heaptrack). In the environment,
 * MEMWALK_TEARDOWN=1 has hooks run at any exit, and MEMWALK_TEARDOWN=0 at none.
 *
 * Hooks run newest first. At exit they run from an atexit handler, which is registered along with
 * the first hook. A forked child inherits them. A hook must return, and not throw.
 *
 * EINVAL: `hook` is null. ENOMEM. */
MEMWALK_API int memwalk_on_teardown(void (*hook)(void*), void* argument);

/* The same, and the hook also belongs to `subsystem`. The name is copied.
 * EINVAL: the name is null or empty. ENAMETOOLONG. */
MEMWALK_API int memwalk_on_subsystem_teardown(const char* subsystem, void (*hook)(void*),
                                              void* argument);

/* Withdraws the newest registration of this hook with this argument, without running it. A library
 * does so before it is unloaded. ENOENT: there is none, or it has begun to run. */
MEMWALK_API int memwalk_cancel_teardown(void (*hook)(void*), void* argument);

/* Runs and forgets every hook now, whatever MEMWALK_TEARDOWN says. One that is registered meanwhile
 * waits for the next teardown. If several threads call this at once, each hook runs on one of
 * them, and they do not wait for each other. */
MEMWALK_API void memwalk_teardown(void);

/* The same for one subsystem's hooks. The subsystem may then start up and register them again.
 * ENOENT: it has none. EINVAL: the name is null or empty. */
MEMWALK_API int memwalk_teardown_subsystem(const char* subsystem);

/* Marks the heap block that `block` points to, or into, as kept on purpose. memwalk counts it, and
 * the blocks reachable only through it, as intentional; no checker reports them as definitely lost.
 * Marking a block again has no effect. EINVAL: `block` is null. ENOMEM. */
MEMWALK_API int memwalk_keep(const void* block);

/* Takes the mark off, given the same pointer. Do so before the block is freed or reallocated, or
 * the mark passes to the next block at that address. ENOENT: it has none. */
MEMWALK_API int memwalk_unkeep(const void* block);

#ifdef __cplusplus
}
#endif

#else

/* Functions, so that arguments are still checked, evaluated and used. */
/* clang-format off */
static inline int memwalk_on_teardown(void (*hook)(void*), void* argument)
  { return (void)hook, (void)argument, 0; }
static inline int memwalk_on_subsystem_teardown(const char* subsystem, void (*hook)(void*),
                                                void* argument)
  { return (void)subsystem, (void)hook, (void)argument, 0; }
static inline int memwalk_cancel_teardown(void (*hook)(void*), void* argument)
  { return (void)hook, (void)argument, 0; }
static inline void memwalk_teardown(void) {}
static inline int memwalk_teardown_subsystem(const char* subsystem) { return (void)subsystem, 0; }
static inline int memwalk_keep(const void* block) { return (void)block, 0; }
static inline int memwalk_unkeep(const void* block) { return (void)block, 0; }
/* clang-format on */

#endif

#endif
