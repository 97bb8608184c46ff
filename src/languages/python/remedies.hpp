#pragma once

#include <string>
#include <vector>

#include "heap/object_model.hpp"

namespace memwalk::python {

// As ObjectModel has them.
std::vector<std::string> remediesForHolder(const LargeHolder& holder);
std::vector<std::string> remediesForCycles(const Type& type);
std::vector<std::string> remediesForLeakedReferences(const Type& type);

}  // namespace memwalk::python
