#pragma once

#include "languages/python/reference_list.hpp"

namespace memwalk::python {

// Adds the items of a tuple, a list, a dict, a set or a deque, with the blocks that they are kept
// in. Returns whether that is all of the container's own pointers: not if it is damaged or
// half-updated.
bool addItems(const Object& container, Builtins& builtins, ReferenceList& references);

}  // namespace memwalk::python
