#pragma once

#include "heap/object_model.hpp"
#include "languages/python/layout.hpp"

namespace memwalk::python {

// The name under which the modules, and their small globals, are summed.
inline constexpr std::string_view kModulesFamily = "modules and small globals";

// Of every interpreter: the globals of its modules, and its threads' local and context variables.
// `runtime` has a layout.
std::vector<NamedVariable> findVariables(const Runtime& runtime, const Image& image,
                                         const BlockIndex& index);

}  // namespace memwalk::python
