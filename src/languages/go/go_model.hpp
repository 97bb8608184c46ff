#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::go {

// Go's objects, by the type descriptors that every Go program has.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::go
