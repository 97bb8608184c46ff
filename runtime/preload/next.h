// The functions that this library stands in front of.
#pragma once

#include "preload/system.h"

typedef char* const* Words;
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
  int (*execv)(const char*, Words);
  int (*execve)(const char*, Words, Words);
  int (*execvp)(const char*, Words);
  int (*execvpe)(const char*, Words, Words);
  int (*fexecve)(int, Words, Words);
  int (*sigaction)(int, const struct Action*, struct Action*);
  int (*prctl)(int, long, long, long, long);
  char* (*getenv)(const char*);
  void (*exitAtOnce)(int);
  long (*syscall)(long, long, long, long, long, long, long);
} next;

void findNextCalls(void);
