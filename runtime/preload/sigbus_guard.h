// Keeps the program alive when the recording's file is truncated, which makes the next access to
// its mapping a SIGBUS. The guard takes that signal, maps plain memory over the lost pages and
// stops the recording. Any other SIGBUS gets the treatment that the program asked for.
//
// The kernel kills a thread that faults with SIGBUS blocked. So the guard unblocks it before a
// thread touches the file, and blocks it again before the program can read the thread's signal mask
// or pass it on. signals.c reports those moments. None of this happens while the recording is in
// memory.
#pragma once

#include "preload/bpf.h"

enum { kBusError = 7 };

typedef void (*Handler)(int, void*, void*);

// glibc's struct sigaction
typedef struct Action {
  Handler handler;
  uintptr_t mask[128 / kWord];
  uint32_t flags;
  void* restorer;
} Action;

static inline bool hasBusError(const uintptr_t* mask) {
  return (*mask >> (kBusError - 1) & 1) != 0;
}

void startGuard(void);
// The file must not be touched after this.
void endGuard(void);
// Whether a seccomp filter allows the calls that the guard needs.
bool canGuardUnder(const Instruction* filter, size_t count);

// Call it before touching the file.
void armGuard(void);

// Call this when the thread's signal mask may have changed. The next armGuard unblocks SIGBUS
// again.
void markMaskStale(void);
// Blocks SIGBUS again if the guard has unblocked it. Call this before the program reads or copies
// the thread's mask.
void reblockSigbus(void);
// Does both of those. Call this before the program changes the thread's mask.
void prepareForMaskChange(void);
// A new thread inherits the mask, and glibc allocates memory before it copies the mask. So from
// this call until the program's own next allocation, SIGBUS is blocked again each time that the
// thread leaves the recorder.
void prepareForNewThread(void);
bool isMaskBeingCopied(void);
void leaveWhileCopying(bool isProgramsOwnCall);
// A new program inherits the mask, and whether SIGBUS is ignored.
void prepareForNewProgram(void);

// Works like sigaction, but hides the guard's handlers from the program.
int exchangeAction(int signal, const Action* action, Action* old);
// These serve the other ways to set an action, such as signal().
// The handler that the program has set, if the kernel has one of the guard's in its place.
Handler handlerOf(int signal);
// Whether the handler is one of the guard's.
bool isOurHandler(Handler handler);
// Wraps the action that the program has just set, if it needs that.
void adoptAction(int signal);
