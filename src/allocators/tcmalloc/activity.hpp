#pragma once

#include "allocators/tcmalloc/state.hpp"

namespace memwalk::tcmalloc {

// Whether the thread may be changing its own cache, though threadsInside does not name it.
bool mayBeInFastPath(const State& state, const Thread& thread);

// The threads that are inside tcmalloc, as far as that shows. Where it is linked into the program
// its fast paths do not show, but they keep their one block in a register.
std::vector<pid_t> threadsInside(const State& state, std::span<const Thread> threads,
                                 const Memory& memory);

// What the threads that may be inside have in their registers and last frames, ascending. A block
// on its way to or from the page heap is known only by its span's record.
std::vector<Address> recentWords(const State& state, std::span<const Thread> threads,
                                 const Memory& memory);

}  // namespace memwalk::tcmalloc
