#pragma once

#include "leak_check/table.h"

// Has memwalk check for leaks now. What the stack has below `liveStack` does not count. The result
// is MEMWALK_UNCHECKED if memwalk does not trace this process.
struct MemwalkCheckAnswer checkNow(enum MemwalkCheckKind kind, const void* liveStack);
