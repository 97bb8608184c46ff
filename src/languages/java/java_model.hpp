#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::java {

// The objects in HotSpot's heap. Null unless that heap has been walked.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::java
