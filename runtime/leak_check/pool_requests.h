// Valgrind's client requests that describe the blocks of a program's own allocator.
#pragma once

#include "layout/client_requests.h"
#include "preload/system.h"

typedef struct {
  uintptr_t number;
  uintptr_t arguments[5];
} Request;

// `stack` is that of a request that allocates. Returns the request's result.
uintptr_t servePoolRequest(const Request* request, uint32_t stack, uintptr_t defaultResult);
