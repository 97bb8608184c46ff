#pragma once

#include "target/live/calls/remainder.hpp"
#include "target/live/calls/stop_effect.hpp"
#include "target/live/tracee_memory.hpp"

// A thread may be running in the middle of a long write when it is told to stop, and nothing shows
// that beforehand. The write then returns short. The rest may take hours to go, and the result must
// be right even if memwalk is killed, so the thread finishes by itself: it runs a routine of a few
// instructions that makes the remaining calls, adds up their results and returns as the first call
// would have. The routine lies in the unused end of the vDSO or of the loader's code, and its
// variables lie below the thread's red zone, as a signal frame would.
namespace memwalk {

// Where the scratch words of a Remainder for `thread` will lie.
Address remainderScratch(const Thread& thread);

// `thread` is just leaving `call`, which was cut short. Returns registers that make it transfer the
// rest, or return the short count if a signal handler runs first. Nothing if there is no room for
// the routine.
std::optional<Thread> enterRemainderRoutine(const Thread& thread, const BlockingCall& call,
                                            const Remainder& rest, const StopEffect& effect,
                                            const TraceeMemory& memory);

// If `thread` is just leaving one of the routine's calls, and that call made progress, returns the
// thread as if it were leaving the program's own call, with the total so far as the result.
std::optional<Thread> leaveRemainderRoutine(const Thread& thread, const Memory& memory);

}  // namespace memwalk
