#pragma once

#include "allocators/boehm/state.hpp"

namespace memwalk::boehm {

// The free lists of a thread that is registered with the collector.
struct ThreadLists {
  pid_t thread;
  std::vector<Address> heads;
};

std::vector<ThreadLists> findThreadLists(const Target& target, const State& state);

}  // namespace memwalk::boehm
