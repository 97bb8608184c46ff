// Runs a seccomp filter, to learn what the kernel would do with a system call.
#pragma once

#include "preload/system.h"

// struct sock_filter
typedef struct {
  uint16_t code;
  uint8_t ifTrue, ifFalse;
  uint32_t constant;
} Instruction;

// `arguments` has six, or is null to ask about the call whatever they are. False also if the filter
// is malformed, or depends on what is not known, such as the instruction pointer.
bool filterAllows(const Instruction* filter, size_t count, long number, const long* arguments);
