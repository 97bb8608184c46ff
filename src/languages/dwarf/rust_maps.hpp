#pragma once

#include "languages/dwarf/container.hpp"

namespace memwalk::dwarf {

// These give null if `type` lacks the members that they need.

// A HashMap or a HashSet.
std::unique_ptr<Container> makeRustHashTable(const DataType& type, Layouts& layouts);
std::unique_ptr<Container> makeRustBTreeMap(const DataType& type, Layouts& layouts);

}  // namespace memwalk::dwarf
