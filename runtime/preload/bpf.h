// Runs a seccomp filter, to learn what the kernel would do with a system call.
#pragma once

#include "preload/system.h"

// struct sock_filter
typedef struct {
  uint16_t code;
  uint8_t ifTrue, ifFalse;
  uint32_t constant;
} Instruction;

// `arguments` has six values, or is null to ask whether the call is allowed with any arguments.
// Also returns false if the filter is malformed, or depends on something unknown, such as the
// instruction pointer.
bool filterAllows(const Instruction* filter, size_t count, long number, const long* arguments);
