// The calls of jemalloc, tcmalloc and mimalloc that bypass malloc and free.
#pragma once

#include "preload/elf.h"

void hookExtendedCalls(const LinkMap* allocator);
