#pragma once

#include "heap/go/state.hpp"

namespace memwalk::go {

struct Arenas {
  RangeSet memory;  // the pages that the heap has mapped, free ones too
  RangeSet bookkeeping;
};

Arenas findArenas(const Target& target, const State& state);

}  // namespace memwalk::go
