// The recorder tells of each block here, so that the marks of __lsan_ignore_object and
// __lsan_disable come and go with their blocks.
#pragma once

#include "preload/system.h"

// Only the library of a leak check has the files of this folder.
#ifdef MEMWALK_LEAK_CHECK
enum { kServesAnnotations = true };
#else
enum { kServesAnnotations = false };
#endif

void ignoreIfDisabled(uintptr_t block);
void forgetIgnored(uintptr_t block, size_t bytes);
