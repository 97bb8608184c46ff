#pragma once

#include "heap/object_model.hpp"
#include "languages/go/walker.hpp"

namespace memwalk::go {

// Makes each goroutine a root, named by where it is in the program's own code. Returns a finding
// for each place at which many wait.
std::vector<ModelFinding> addGoroutines(const State& state, const BlockIndex& index,
                                        TypeTable& types, Walker& walker);

}  // namespace memwalk::go
