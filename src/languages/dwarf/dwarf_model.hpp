#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::dwarf {

// C, C++ and Rust by their debug information, which is read when types are first asked for.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::dwarf
