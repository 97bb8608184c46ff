#pragma once

#include "target/live/fork/gadgets.hpp"
#include "target/live/fork/injected_call.hpp"

// Whether a thread's seccomp filters allow the calls that we would inject. A reason is a clause.
namespace memwalk {

// `thread` is stopped. The sigreturn that follows each call if we are killed is checked too.
std::optional<std::string> whySeccompForbids(const Thread& thread, const Gadgets& gadgets,
                                             std::span<const InjectedCall> calls);
// For every call of a fork, as far as its arguments are known beforehand.
std::optional<std::string> whySeccompForbidsFork(const Thread& thread, const Gadgets& gadgets);

// Stops one thread for a moment if the process has a filter, so that a fork which must be refused
// does not pause them all. Throws Error with the reason.
void requireSeccompAllowsFork(const Target& outline, const Gadgets& gadgets,
                              std::chrono::nanoseconds& paused);

}  // namespace memwalk
