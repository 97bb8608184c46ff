#pragma once

#include "allocators/musl/state.hpp"

namespace memwalk::musl {

// Whether the thread may have taken a slot whose header it has yet to write, or be changing a
// group. One that sleeps on the lock has done neither.
bool isInside(const State& state, const Thread& thread, const Memory& memory);

// Weaker: also true in the last stores to a header, and in code that merely lies beside mallocng's.
bool runsNearItsCode(const State& state, const Thread& thread, const Memory& memory);

}  // namespace memwalk::musl
