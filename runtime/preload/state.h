// What the recorder knows about its process. It is filled in at start-up.
#pragma once

#include "preload/system.h"

extern struct Recorder {
  bool isStarted;
  bool wipes;         // whether stale heap addresses are removed from each new block
  bool hasOwnMalloc;  // the program defines malloc itself, so our wrapper is never called
  bool readsPython;   // stacks get the lines of Python that led to them
  bool isPlain;       // every block is recorded, and none is wiped
  long pid;
  Range own, libc, loader;       // the addresses of this library, of libc and of the dynamic loader
  Range allocator;               // those of the library that has malloc; empty if that is glibc
  Range interpreter, evaluator;  // those of CPython, and of its function that runs Python code
} recorder;
