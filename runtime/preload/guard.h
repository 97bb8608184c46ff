// Keeps the program alive when the recording's file is truncated, which makes the next access to
// its mapping a SIGBUS. The guard takes that signal, maps plain memory over the lost pages and
// stops the recording. Any other SIGBUS gets the treatment that the program asked for.
//
// The kernel kills a thread that faults with SIGBUS blocked. So the guard unblocks it before a
// thread touches the file, and blocks it again before the program can see or pass on its mask.
// signals.c reports those moments. None of this happens while the recording is in memory.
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

// The thread's mask may have changed.
void distrustMask(void);
// The program is about to read the thread's mask, or to copy it.
void revealMask(void);
// Both of those.
void restoreMask(void);
// A new thread inherits the mask. glibc allocates before it copies it, so until the program's own
// next allocation, SIGBUS is blocked again each time that the thread leaves the recorder.
void prepareForNewThread(void);
bool isMaskBeingCopied(void);
void leaveWhileCopying(bool isProgramsOwnCall);
// A new program inherits the mask, and whether SIGBUS is ignored.
void prepareForNewProgram(void);

// sigaction, as the program is to see it.
int exchangeAction(int signal, const Action* action, Action* old);
// For the other ways to set an action: what the program believes to be there, whether the kernel
// has one of ours in its place, and to take over an action that has just been set.
Handler handlerOf(int signal);
bool isOurHandler(Handler handler);
void adoptAction(int signal);
