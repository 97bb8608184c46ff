#pragma once

#include "allocators/tcmalloc/state.hpp"
#include "debuginfo/program.hpp"

namespace memwalk::tcmalloc {

struct ThreadCache {
  Address record;
  // Unset if it has none: after a fork, only one thread is left.
  std::optional<pid_t> thread;

  Address list(uint64_t sizeClass) const { return record + sizeClass * CacheRecord::kListBytes; }
};

// The result may include empty caches that ended threads have left for reuse.
std::vector<ThreadCache> findThreadCaches(const Program& program, const State& state,
                                          std::span<const SizeClass> classes);

}  // namespace memwalk::tcmalloc
