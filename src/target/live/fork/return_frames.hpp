#pragma once

#include <vector>

#include "target/live/fork/gadgets.hpp"
#include "target/live/fork/injected_call.hpp"
#include "target/thread.hpp"

namespace memwalk {

// What is written to a thread's stack before it is made to call the kernel, so that the thread
// restores itself even if memwalk dies. The call gadget returns to the sigreturn gadget, which
// loads every register and the signal mask from a frame.
struct ReturnFrames {
  Address start;
  std::vector<std::byte> bytes;

  // Stack pointers for the call gadget.
  Address resumeStack;  // puts the thread back as it was
  Address exitStack;    // exits with every signal blocked: for a child
  // The stack pointer with which the sigreturn gadget alone puts it back.
  Address resumeFrame;

  // `legacyFloats` is its NT_FPREGSET.
  static ReturnFrames build(Address top, const Thread& thread, uint64_t signalMask,
                            Bytes legacyFloats, const Gadgets& gadgets);
};

// Returns `thread` with the registers that make it run `call` through the call gadget.
Thread preparedToCall(Thread thread, const Gadgets& gadgets, Address stack,
                      const InjectedCall& call);

}  // namespace memwalk
