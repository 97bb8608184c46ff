#pragma once

#include "debuginfo/program.hpp"
#include "heap/type.hpp"

namespace memwalk::cxx {

// The class whose objects begin with `vtable`: by its run-time type information, which stripping
// leaves, or else by where the vtable is. It takes any word, and gives nothing if that is no
// vtable.
std::optional<Type> classOf(Address vtable, const Program& program);

}  // namespace memwalk::cxx
