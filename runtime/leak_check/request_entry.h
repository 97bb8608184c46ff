// Where a patched client request arrives. For x86-64 only.
#pragma once

#include "preload/system.h"

enum { kRedZoneBytes = 128 };

// Whether the processor can save its registers as enterRequest does.
bool canEnterRequests(void);

// The caller steps over its red zone and pushes rdx. This undoes both as it returns, and changes no
// register but rdx and the flags.
void enterRequest(void);
