// A PostgreSQL extension that makes a context of each kind, with some chunks freed. It declares
// what it needs, so it builds without the server's headers. MAJOR is the server's release.
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#ifndef MAJOR
#define MAJOR 18
#endif

extern void* TopMemoryContext;
void* AllocSetContextCreateInternal(void*, const char*, size_t, size_t, size_t);
void* GenerationContextCreate(void*, const char*, size_t, size_t, size_t);
void* BumpContextCreate(void*, const char*, size_t, size_t, size_t);
void* SlabContextCreate(void*, const char*, size_t, size_t);
void* MemoryContextAlloc(void*, size_t);
void pfree(void*);

static const struct {
  int bytes, version, most_arguments, most_keys, name_bytes, float8_by_value;
#if MAJOR >= 15
  char extra[32];
#endif
#if MAJOR >= 18
  const char *name, *release;
#endif
} magic = {sizeof magic, MAJOR * 100, 100, 32, 64, 1, "PostgreSQL"};

const void* Pg_magic_func(void) { return &magic; }

enum { COUNT = 3000 };

static void fill(void* context, size_t fixed_bytes, int frees) {
  static void* chunks[COUNT];
  for (int i = 0; i < COUNT; i++)
    chunks[i] = MemoryContextAlloc(context, fixed_bytes ?: i % 500 == 7 ? 70000 + i : i % 300);
  for (int i = 0; i < COUNT && frees; i++) {
    if (i % 3 == 0 || (i > 1000 && i < 1600)) pfree(chunks[i]);
  }
  memset(chunks, 0, sizeof chunks);
}

static void damage(void* context, const char* how) {
  char* first = MemoryContextAlloc(context, 64);
  char* second = MemoryContextAlloc(context, 64);
  void** fields = context;
  if (strcmp(how, "overflow") == 0) memset(first, 'A', second - first);
  if (strcmp(how, "siblings") == 0) fields[6] = context;
  if (strcmp(how, "blocks") == 0) ((void**)fields[10])[2] = fields[10];
  if (strcmp(how, "free-list") == 0) {
    pfree(first);
    memcpy(first - (MAJOR < 16 ? 8 : 0), &(char*){first - (MAJOR < 16 ? 16 : 8)}, 8);
  }
}

void _PG_init(void) {
  void* set = AllocSetContextCreateInternal(TopMemoryContext, "Set", 0, 8192, 65536);
  fill(set, 0, 1);
  fill(SlabContextCreate(set, "Slab", 8192, 100), 100, 1);
  fill(GenerationContextCreate(set, "Generation", MAJOR < 15 ? 32768 : 0, 8192, 65536), 0, 1);
#if MAJOR >= 17
  fill(BumpContextCreate(set, "Bump", 0, 8192, 65536), 0, 0);
#endif
  // Only a chunk points at this block, and nothing points at the chunk.
  *(void**)MemoryContextAlloc(set, 8) = malloc(54321);
  if (getenv("DAMAGE"))
    damage(AllocSetContextCreateInternal(set, "Damaged", 0, 8192, 8192), getenv("DAMAGE"));
}
