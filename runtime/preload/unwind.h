// Unwinds the calling thread's stack, up to the frame where it joins the thread's previous stack.
#pragma once

#include "layout/recording.h"
#include "preload/cfi.h"

// The two words that a frame pointer points to.
typedef struct {
  uintptr_t framePointer;
  uintptr_t returnAddress;
} Caller;
#define CALLER ((const Caller*)__builtin_frame_address(0))

typedef struct {
  uintptr_t sp, ip, bp;
} Registers;

typedef struct {
  Registers at;
  Rule rule;
  uint32_t site;
  uint64_t hash;  // of this frame and all its callers
} Frame;

typedef struct {
  Range stack;             // the part of the thread's stack that is known to be mapped
  bool isStackFullyKnown;  // `stack` is all of it
  uintptr_t lastProbedPage;
  uint32_t unloadCount;
  enum MemwalkStackEnd end;
  size_t depth;
  size_t reusable;                       // `depth` if the next walk may reuse `frames`, or else 0
  size_t firstByFramePointer;            // the outermost frame whose rule depends on one
  Frame frames[MEMWALK_RECORDED_DEPTH];  // outermost first
  Frame walked[MEMWALK_RECORDED_DEPTH];  // innermost first
} Unwinder;

void startUnwinder(Unwinder* unwinder, uintptr_t threadLocal);

// Sets `frames`, `depth` and `end`. False if the recording has stopped.
bool unwind(Unwinder* unwinder, const Caller* caller);

static inline uint64_t mixHash(uint64_t hash, uint32_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 32;
}
