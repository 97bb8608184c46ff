#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::cxx {

// C and C++: classes by their vtables, libstdc++'s containers by their shapes, libc's
// streams, and text.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::cxx
