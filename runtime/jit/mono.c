// A profiler module for Mono, with either collector.
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/agent.h"

void* mono_profiler_create(void* profiler);
void mono_profiler_set_jit_done_callback(void* handle, void (*)(void*, void*, void*));
void mono_profiler_set_jit_code_buffer_callback(void* handle, void (*)(void*, const void*, uint64_t,
                                                                       unsigned, const void*));
void mono_profiler_set_jit_chunk_created_callback(void* handle,
                                                  void (*)(void*, const void*, size_t));
void mono_profiler_set_jit_chunk_destroyed_callback(void* handle, void (*)(void*, const void*));
void mono_profiler_set_domain_unloaded_callback(void* handle, void (*)(void*, void*));
void* mono_jit_info_get_code_start(void* info);
int mono_jit_info_get_code_size(void* info);
char* mono_method_full_name(void* method, int withSignature);
void* mono_domain_get(void);
const char* mono_domain_get_friendly_name(void* domain);
void mono_free(void* memory);

enum { kMethodBuffer = 0, kNamedBuffer = 5 };
enum { kHexadecimal = 16 };

// Indexed by MonoProfilerCodeBufferType.
static const char* const kBufferNames[] = {
    "method",
    "method trampoline",
    "unbox trampoline",
    "IMT trampoline",
    "generics trampoline",
    "trampoline",
    "helper",
    "monitor trampoline",
    "delegate trampoline",
    "exception trampoline",
};

// Mono frees code a chunk at a time, and reports only the address, so we keep the sizes.
struct Chunk {
  const void* start;
  size_t size;
};

static void* chunks;
static pthread_mutex_t chunksLock = PTHREAD_MUTEX_INITIALIZER;

// Each domain is unloaded by a thread of its own, which frees the chunks last of all.
static __thread bool isUnloadingDomain;

static int compareChunks(const void* left, const void* right) {
  const uintptr_t a = (uintptr_t)((const struct Chunk*)left)->start;
  const uintptr_t b = (uintptr_t)((const struct Chunk*)right)->start;
  return (a > b) - (a < b);
}

static void onChunkCreated(void* profiler, const void* start, size_t size) {
  struct Chunk* const chunk = malloc(sizeof *chunk);
  if (chunk == NULL) return;
  *chunk = (struct Chunk){start, size};
  pthread_mutex_lock(&chunksLock);
  struct Chunk** const entry = tsearch(chunk, &chunks, compareChunks);
  if (entry != NULL) (*entry)->size = size;
  if (entry == NULL || *entry != chunk) free(chunk);
  pthread_mutex_unlock(&chunksLock);
}

static void onChunkDestroyed(void* profiler, const void* start) {
  const struct Chunk key = {start, 0};
  pthread_mutex_lock(&chunksLock);
  struct Chunk** const entry = tfind(&key, &chunks, compareChunks);
  struct Chunk* const chunk = entry != NULL ? *entry : NULL;
  tdelete(&key, &chunks, compareChunks);
  pthread_mutex_unlock(&chunksLock);
  if (chunk == NULL) return;
  memwalkJitUnload(start, chunk->size, isUnloadingDomain ? "domain unloaded" : "collected");
  free(chunk);
}

static void onDomainUnloaded(void* profiler, void* domain) { isUnloadingDomain = true; }

// One body may be announced under a method's name and under its wrapper's.
static void onMethodReady(void* profiler, void* method, void* info) {
  if (info == NULL) return;
  void* const domain = mono_domain_get();
  char* const name = mono_method_full_name(method, true);
  memwalkJitLoad(mono_jit_info_get_code_start(info), (size_t)mono_jit_info_get_code_size(info),
                 name, domain != NULL ? mono_domain_get_friendly_name(domain) : NULL,
                 MEMWALK_JIT_MAY_BE_ALIAS);
  mono_free(name);
}

// The start of the mapping of anonymous code that has `address`, or 0.
static uintptr_t startOfCodeMapping(uintptr_t address) {
  FILE* const maps = fopen("/proc/self/maps", "re");
  if (maps == NULL) return 0;
  uintptr_t found = 0;
  char* line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
    char* rest = line;
    const uintptr_t start = strtoul(rest, &rest, kHexadecimal);
    if (address >= strtoul(rest + 1, &rest, kHexadecimal)) continue;
    if (start <= address && strstr(rest, " rwxp 00000000 00:00 0 ") == rest) found = start;
    break;
  }
  free(line);
  fclose(maps);
  return found;
}

// Mono makes its generic trampolines before it loads any profiler. They fill its first chunk, up to
// the first code that it reports to us. No other thread runs yet.
static void logEarlierTrampolines(const void* firstReported) {
  static bool isDone;
  if (isDone) return;
  isDone = true;
  const uintptr_t start = chunks == NULL ? startOfCodeMapping((uintptr_t)firstReported) : 0;
  if (start == 0) return;
  memwalkJitLoad((const void*)start, (uintptr_t)firstReported - start, "start-up trampolines", NULL,
                 0);
}

static void onCodeBuffer(void* profiler, const void* start, uint64_t size, unsigned type,
                         const void* detail) {
  logEarlierTrampolines(start);
  if (type == kMethodBuffer || type >= sizeof kBufferNames / sizeof *kBufferNames) return;
  const char* const name = type == kNamedBuffer && detail != NULL ? detail : kBufferNames[type];
  memwalkJitLoad(start, size, name, NULL, MEMWALK_JIT_MAY_BE_ALIAS);
}

AGENT_ENTRY void mono_profiler_init_memwalk(const char* options) {
  static void* handle;
  if (handle != NULL || !memwalkJitOpen("Mono")) return;
  memwalkJitAnnounce();
  handle = mono_profiler_create(NULL);
  mono_profiler_set_jit_done_callback(handle, onMethodReady);
  mono_profiler_set_jit_code_buffer_callback(handle, onCodeBuffer);
  mono_profiler_set_jit_chunk_created_callback(handle, onChunkCreated);
  mono_profiler_set_jit_chunk_destroyed_callback(handle, onChunkDestroyed);
  mono_profiler_set_domain_unloaded_callback(handle, onDomainUnloaded);
}
