// The functions that this library wraps: for each name, the next definition after ours.
#pragma once

#include "preload/system.h"

typedef char* const* StringList;
struct Action;

extern struct NextCalls {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*alignedAlloc)(size_t, size_t);
  int (*posixMemalign)(void**, size_t, size_t);
  void* (*valloc)(size_t);
  void* (*pvalloc)(size_t);
  void* (*mmap)(void*, size_t, int, int, int, long);
  void* (*mmap64)(void*, size_t, int, int, int, int64_t);
  void* (*mremap)(void*, size_t, size_t, int, void*);
  int (*munmap)(void*, size_t);
  int (*execv)(const char*, StringList);
  int (*execve)(const char*, StringList, StringList);
  int (*execvp)(const char*, StringList);
  int (*execvpe)(const char*, StringList, StringList);
  int (*fexecve)(int, StringList, StringList);
  int (*sigaction)(int, const struct Action*, struct Action*);
  int (*prctl)(int, long, long, long, long);
  char* (*getenv)(const char*);
  void (*exitAtOnce)(int);
  long (*syscall)(long, long, long, long, long, long, long);
} next;

void findNextCalls(void);
