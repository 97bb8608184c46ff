/* Describes the chunks of your own allocator or collector to memwalk, Memcheck and
 * AddressSanitizer.
 *
 * A pool only keeps records: it never reads, writes or allocates the memory that it describes.
 * Chunks have any size and alignment, and those of one pool do not overlap. One of size 0 still
 * needs an address of its own.
 *
 * Any thread may make any call, but not from a signal handler. A child of fork has its own copy of
 * every pool. No call changes errno. Those that return int give 0, or one of these:
 *   EEXIST  the place is taken
 *   ENOENT  no chunk starts there
 *   EINVAL  a null pool, a range that wraps around, or another invalid argument
 *   ENOMEM  no memory for the pool's records
 * The first three change nothing, and are misuse: counted, and reported on standard error.
 *
 * Link with libmemwalk-annotate, or define MEMWALK_DISABLE to compile every call out. */
#ifndef MEMWALK_POOL_H
#define MEMWALK_POOL_H

#include <memwalk/base.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memwalk_pool memwalk_pool;

enum {
  MEMWALK_POOL_ZEROED = 1,    /* a new chunk counts as initialised */
  MEMWALK_POOL_COLLECTED = 2, /* to memwalk, an unreachable chunk is garbage and no leak */
  MEMWALK_POOL_QUIET = 4      /* misuse is counted, but not printed */
};

#ifndef MEMWALK_DISABLE

/* Makes an empty pool, or returns null if memory runs out. Up to 63 bytes of `name` are copied. */
MEMWALK_API memwalk_pool* memwalk_pool_create(const char* name);

/* The same, with MEMWALK_POOL_ flags; an unknown one gives null. You leave `red_zone` bytes unused
 * on either side of each chunk, and the checkers trap any access to them. */
MEMWALK_API memwalk_pool* memwalk_pool_create_with(const char* name, size_t red_zone,
                                                   unsigned flags);

/* Frees every chunk, withdraws every declared range and removes AddressSanitizer's poison. Call it
 * before you release the memory, and after every other call on the pool. Null is ignored. */
MEMWALK_API void memwalk_pool_destroy(memwalk_pool* pool);

/* Records a chunk, which becomes accessible. */
MEMWALK_API int memwalk_pool_alloc(memwalk_pool* pool, void* chunk, size_t size);

/* Frees the chunk that starts at `chunk`, which becomes inaccessible. */
MEMWALK_API int memwalk_pool_free(memwalk_pool* pool, void* chunk);

/* Grows or shrinks a chunk in place. */
MEMWALK_API int memwalk_pool_resize(memwalk_pool* pool, void* chunk, size_t size);

/* Records that you have copied a chunk to `to`, which may overlap its old place. Expose the new
 * place, copy, and then call this. ENOMEM may leave the chunk freed. */
MEMWALK_API int memwalk_pool_move(memwalk_pool* pool, void* from, void* to);

/* The same for every chunk that starts in the `size` bytes at `from`: each moves by `to - from`.
 * None moves if one would land on a chunk that stays. ENOMEM may leave some of them freed. */
MEMWALK_API int memwalk_pool_move_range(memwalk_pool* pool, void* from, void* to, size_t size);

/* Frees every chunk that starts in the range, and returns their number. The time depends on the
 * size of the range, not of the pool. A chunk across either edge is misuse: it is kept whole if it
 * starts before the range, and freed whole if it starts inside. */
MEMWALK_API size_t memwalk_pool_clear(memwalk_pool* pool, void* start, size_t size);

/* Keeps only what lies in the range. A chunk across an edge is cut down to its part inside. Returns
 * the number of chunks that had no such part, and so were freed. */
MEMWALK_API size_t memwalk_pool_trim(memwalk_pool* pool, void* start, size_t size);

/* Says that the pool carves up this range, which overlaps none declared before. What no chunk
 * covers is then a free block to memwalk, and inaccessible to the checkers. */
MEMWALK_API int memwalk_pool_declare(memwalk_pool* pool, void* start, size_t size);

/* Takes a range out of the pool, before you unmap it or put it to other use. It is cleared, is no
 * longer declared (if it was, in whole or part), and becomes accessible. */
MEMWALK_API int memwalk_pool_withdraw(memwalk_pool* pool, void* start, size_t size);

/* These apply to the bytes of a range that no chunk covers. `expose` makes them accessible and
 * initialised, and `hide` makes them inaccessible again. Call them before and after your own use of
 * free memory, such as the header of a free-list entry. */
MEMWALK_API int memwalk_pool_expose(memwalk_pool* pool, void* start, size_t size);
MEMWALK_API int memwalk_pool_hide(memwalk_pool* pool, void* start, size_t size);

/* Tells memwalk that the pool's chunks hold compressed or tagged pointers: an aligned word of
 * `word_size` bytes (4 or 8) stands for the address base + ((word & ~tag_mask) << shift). */
MEMWALK_API int memwalk_pool_set_encoding(memwalk_pool* pool, const void* base, unsigned shift,
                                          uint64_t tag_mask, size_t word_size);

/* How often the pool has been misused. Only the first ten times are printed. */
MEMWALK_API size_t memwalk_pool_misuses(memwalk_pool* pool);

#else /* Every call succeeds and does nothing. Arguments are still evaluated. */

/* clang-format off */
static inline memwalk_pool *memwalk_pool_create(const char *n) { (void)n; return (memwalk_pool *)1; }
static inline memwalk_pool *memwalk_pool_create_with(const char *n, size_t r, unsigned f) { (void)r; (void)f; return memwalk_pool_create(n); }
static inline void memwalk_pool_destroy(memwalk_pool *p) { (void)p; }
static inline int memwalk_pool_alloc(memwalk_pool *p, void *c, size_t n) { (void)p; (void)c; (void)n; return 0; }
static inline int memwalk_pool_free(memwalk_pool *p, void *c) { (void)p; (void)c; return 0; }
static inline int memwalk_pool_resize(memwalk_pool *p, void *c, size_t n) { (void)p; (void)c; (void)n; return 0; }
static inline int memwalk_pool_move(memwalk_pool *p, void *f, void *t) { (void)p; (void)f; (void)t; return 0; }
static inline int memwalk_pool_move_range(memwalk_pool *p, void *f, void *t, size_t n) { (void)p; (void)f; (void)t; (void)n; return 0; }
static inline size_t memwalk_pool_clear(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline size_t memwalk_pool_trim(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline int memwalk_pool_declare(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline int memwalk_pool_withdraw(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline int memwalk_pool_expose(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline int memwalk_pool_hide(memwalk_pool *p, void *s, size_t n) { (void)p; (void)s; (void)n; return 0; }
static inline int memwalk_pool_set_encoding(memwalk_pool *p, const void *b, unsigned s, uint64_t t, size_t w) { (void)p; (void)b; (void)s; (void)t; (void)w; return 0; }
static inline size_t memwalk_pool_misuses(memwalk_pool *p) { (void)p; return 0; }
/* clang-format on */

#endif

#ifdef __cplusplus
}
#endif

#endif
