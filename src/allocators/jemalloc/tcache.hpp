#pragma once

#include "allocators/jemalloc/state.hpp"

namespace memwalk::jemalloc {

struct Tcache {
  Address record;
  const Thread* thread;  // null for one that the program made, or whose thread is unknown
  struct Stack {
    Range pointers;  // to the cached blocks, newest first
    uint64_t blockBytes;
  };
  // One for each bin. They are all in one block, which jemalloc took from its own heap or its base.
  std::vector<Stack> stacks;
};

// Those of threads, and then those made with tcache.create. They point into `target`.
std::vector<Tcache> findTcaches(const Target& target, const Instance& instance);

}  // namespace memwalk::jemalloc
