#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::mono {

// Names the pointers in the fields and elements of every object, and in static fields.
TypedPointers readPointers(const ModelSources& sources);

}  // namespace memwalk::mono
