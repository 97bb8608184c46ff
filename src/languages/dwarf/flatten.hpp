#pragma once

#include "languages/dwarf/layouts.hpp"

namespace memwalk::dwarf {

// Fills in the slots, the checks and the flexible member of `layout`, from its parts.
void flatten(Layout& layout, Layouts& layouts);

// Whether it is of a library whose types only wrap the program's, as a mutex or a channel does.
bool isWrapper(const DataType& type);

// The name that `member` of `owner` has in a path. Empty if it is left out, as a library's own
// members are.
std::string nameInPath(const DataType& owner, const DataType::Member& member);

}  // namespace memwalk::dwarf
