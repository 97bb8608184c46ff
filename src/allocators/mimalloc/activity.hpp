#pragma once

#include <span>
#include <vector>

#include "allocators/mimalloc/state.hpp"

namespace memwalk::mimalloc {

// Where mimalloc is linked into a program, this misses the threads that are in its fast paths.
std::vector<pid_t> threadsInside(const State& state, std::span<const Thread> threads,
                                 const Memory& memory);

// For 3.x, which has no segment headers to be seen in a register.
std::vector<pid_t> threadsInLibrary(Range library, std::span<const Thread> threads,
                                    const Memory& memory);

}  // namespace memwalk::mimalloc
