// Reads from .eh_frame how to get from a frame to its caller's. Only the instruction, stack and
// frame pointers are followed.
#pragma once

#include "preload/system.h"

// Where the caller's stack pointer is. The return address is in the word below it.
enum RuleKind {
  kNoRule,
  kFromStackPointer,  // sp + offset
  kFromFramePointer,  // bp + offset
  kRealigned,         // in the word at bp + offset
  kSignalFrame,       // in the word at sp + offset, among the other saved registers
  kOutermost,
};

// Where the caller's frame pointer is.
enum SavedAt { kUnchanged, kNearCaller, kNearFramePointer };

typedef struct {
  int32_t offset;
  int16_t savedOffset;
  uint8_t kind;
  uint8_t savedAt;
} Rule;

static INLINE bool usesFramePointer(Rule rule) {
  return rule.kind == kFromFramePointer || rule.kind == kRealigned ||
         rule.savedAt == kNearFramePointer;
}

static INLINE uintptr_t savedFramePointer(Rule rule, uintptr_t callerSp, uintptr_t bp) {
  return (rule.savedAt == kNearCaller ? callerSp : bp) + rule.savedOffset;
}

// `index` is the module's .eh_frame_hdr.
Rule findRule(const uint8_t* index, uintptr_t address);

// The unwind tables for the 32-bit signal trampolines differ between kernels, so those trampolines
// are recognised by their machine code.
enum { kTrampolineBytes = 8 };
Rule findTrampolineRule(const void* code);
