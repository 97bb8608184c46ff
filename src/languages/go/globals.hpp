#pragma once

#include "languages/go/walker.hpp"
#include "languages/model_sources.hpp"

namespace memwalk::go {

// The variables that DWARF gives a type. Returns whether there is any.
bool addTypedGlobals(const ModelSources& sources, const State& state, Walker& walker);
// The other pointers in the program's data, by their symbols or their addresses.
void addOtherGlobals(const ModelSources& sources, const State& state, Walker& walker);

}  // namespace memwalk::go
