#pragma once

#include "questions/leaks/leak_list.hpp"

namespace memwalk {

// The reachable blocks that the C and C++ libraries keep for themselves, such as a thread's cache
// or the buffer of stdout, ascending. A program cannot free them. Valgrind has the libraries do so
// at exit, which would change the target.
std::vector<BlockNumber> findRuntimeBlocks(const LeakList& list);

}  // namespace memwalk
