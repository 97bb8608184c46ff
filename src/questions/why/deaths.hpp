#pragma once

#include <csignal>
#include <optional>

#include "questions/why/failure_context.hpp"
#include "target/live/oom_counters.hpp"

namespace memwalk {

// A stack overflow and an OOM kill: the two ways to die of too little memory with no failed call.

// This must be quick, as some runtimes cause and handle many SIGSEGVs on purpose.
bool mayBeStackOverflow(const siginfo_t& signal, const Thread& thread);
// Nothing if the fault is not at the end of the thread's stack.
std::optional<Diagnosis> diagnoseStackOverflow(Address fault, const FailureContext& context);

// `machine` is read once the victim is gone, and `peakResident` is the victim's.
FailureReport describeOomKill(const OomKill& kill, const Limits& machine,
                              std::optional<uint64_t> peakResident);

}  // namespace memwalk
