// The recorder reports each allocation and free here, so that a block allocated under
// __lsan_disable is marked as ignored, and a freed block loses its mark.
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
