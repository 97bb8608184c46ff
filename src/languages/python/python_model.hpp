#pragma once

#include "languages/model_sources.hpp"

namespace memwalk::python {

// CPython's objects, references and variables. Null if the program has no interpreter.
std::unique_ptr<ObjectModel> makeModel(const ModelSources& sources);

}  // namespace memwalk::python
