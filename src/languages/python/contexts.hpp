#pragma once

#include <functional>

#include "languages/python/builtins.hpp"

namespace memwalk::python {

// Calls `visit` with each context variable that is set in `context`, and its value.
void forEachContextValue(Address context, Builtins& builtins,
                         const std::function<void(Address variable, Address value)>& visit);

// The name that the program gave it, if that is an identifier.
std::string nameOfContextVariable(Address variable, Builtins& builtins);

}  // namespace memwalk::python
