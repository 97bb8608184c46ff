// A Mono profiler. Once the file "census" exists, it fills that at the end of a collection with the
// class and size of each object that mono_gc_walk_heap visits, and stops the process there.
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

void* mono_profiler_create(void*);
void mono_profiler_set_gc_event_callback(void*, void*);
int mono_gc_walk_heap(int, void*, void*);
const char* mono_class_get_name(void*);

static int census;

static int note(void* object, void* class, uintptr_t size) {
  char line[1024];
  // An object with many references comes again, with a size of 0.
  if (size != 0)
    write(census, line, snprintf(line, sizeof line, "%zu %s\n", size, mono_class_get_name(class)));
  return 0;
}

static void on_event(void* profiler, int event) {
  enum { kBeforeWorldStarts = 8 };
  if (event != kBeforeWorldStarts || (census = open("census", O_WRONLY)) < 0) return;
  mono_gc_walk_heap(0, note, NULL);
  raise(SIGSTOP);
}

void mono_profiler_init_census(const char* options) {
  mono_profiler_set_gc_event_callback(mono_profiler_create(NULL), on_event);
}
