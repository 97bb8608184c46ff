#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::mono {

// Mono's objects, by their classes and fields. Null if the program is not Mono.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::mono
