#pragma once

#include "languages/model_sources.hpp"

namespace memwalk {

// The models of the languages that the program has.
ObjectModels findObjectModels(const ModelSources& sources);

}  // namespace memwalk
