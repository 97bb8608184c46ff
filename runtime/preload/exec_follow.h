// Preloads this library into the program that the process becomes by exec. This is needed only when
// there is no tracer, which would otherwise do it.
#pragma once

#include "preload/environment.h"
#include "preload/next.h"

enum { kExecve = BY_WORD_SIZE(59, 11), kExecveat = BY_WORD_SIZE(322, 358) };

// The arguments of any exec function, except for the environment.
typedef struct {
  enum { kByPath, kBySearch, kByDescriptor, kInFolder } way;
  const char* name;
  int file;
  StringList arguments;
  int flags;
} Exec;

// Copies both libraries into memory, and closes their descriptors.
void prepareToFollowExec(const Settings* settings);
// Whether that was done, and by this process rather than its parent.
bool isFollowingExec(void);

// Passes the call on unchanged.
int performExec(const Exec* exec, StringList variables);
// Passes the call on, with this library preloaded if the next program can load it.
int followExec(const Exec* exec, StringList variables);
