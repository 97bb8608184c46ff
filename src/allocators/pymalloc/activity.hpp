#pragma once

#include "base/range_set.hpp"
#include "target/memory.hpp"
#include "target/thread.hpp"

// pymalloc has no lock of its own, and optimised builds inline it all over the interpreter. So a
// thread is known to be inside it by what its registers point at, and not by its program counter.
namespace memwalk::pymalloc {

// Whether the thread is changing a pool, or has unmapped an arena that the table still lists.
bool isMidUpdate(const Thread& thread, const Memory& memory);

// The bytes that the registers of threads that are awake point at.
RangeSet bytesPointedAt(std::span<const Thread> threads);

}  // namespace memwalk::pymalloc
