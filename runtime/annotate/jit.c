#include <memwalk/jit.h>
#include <pthread.h>

#include "jit_writer.h"

static bool isRecording;
static bool hasCode;  // a program that links the library only for pools writes nothing to the log

// The child is announced at once, so that it inherits the code that was live at the fork, even if
// it never compiles any itself.
static void afterFork(void) {
  if (__atomic_load_n(&hasCode, __ATOMIC_RELAXED)) memwalkJitAnnounce();
}

// The priority makes this run before the program's own constructors, even when the library is
// linked statically.
__attribute__((constructor(101))) static void startRecording(void) {
  isRecording = memwalkJitOpen("memwalk/jit.h");
  if (isRecording) pthread_atfork(NULL, NULL, afterFork);
}

static void load(const void* start, size_t size, const char* name, const char* domain,
                 unsigned flags) {
  __atomic_store_n(&hasCode, true, __ATOMIC_RELAXED);
  memwalkJitLoad(start, size, name, domain, flags);
}

int memwalk_jit_is_recording(void) { return isRecording; }

void memwalk_jit_load(const void* start, size_t size, const char* name) {
  if (isRecording) load(start, size, name, NULL, 0);
}

void memwalk_jit_load_in(const void* start, size_t size, const char* name, const char* domain) {
  if (isRecording) load(start, size, name, domain, 0);
}

void memwalk_jit_alias(const void* start, size_t size, const char* name) {
  if (isRecording) load(start, size, name, NULL, MEMWALK_JIT_MAY_BE_ALIAS);
}

void memwalk_jit_move(const void* from, const void* to) {
  if (isRecording) memwalkJitMove(from, to);
}

void memwalk_jit_unload(const void* start, size_t size) {
  if (isRecording) memwalkJitUnload(start, size, "unloaded");
}

void memwalk_jit_unload_because(const void* start, size_t size, const char* reason) {
  if (isRecording) memwalkJitUnload(start, size, reason != NULL ? reason : "unloaded");
}
