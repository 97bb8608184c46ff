// With no tracer to do it, preloads this library into the next program of the same process.
#pragma once

#include "preload/environment.h"

// Takes over the libraries' descriptors.
void prepareToFollowExec(const Settings* settings);

enum { kExecve = BY_WORD_SIZE(59, 11), kExecveat = BY_WORD_SIZE(322, 358) };
// For one of those two, made through libc's syscall().
int execByNumber(long number, const long* arguments);
