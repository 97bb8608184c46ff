#pragma once

#include <map>
#include <string_view>

#include "heap/allocator.hpp"
#include "heap/runtime.hpp"

namespace memwalk {

// The allocators that were located, by name, and whether each has ever been used.
using ReadAllocators = std::map<std::string_view, bool>;

// Names the allocators and runtimes whose memory we do not walk, so that a small heap, or none, is
// never mistaken for the whole truth. An allocator that is in use makes the answer incomplete. A
// runtime's collected heap is only a warning, and the runtime is added to `runtimes`.
Caveats describeUnreadAllocators(const Program& program, const ReadAllocators& read,
                                 const HeapFacts& facts, std::vector<Runtime>& runtimes);

}  // namespace memwalk
