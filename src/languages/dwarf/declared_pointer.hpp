#pragma once

#include "heap/object_model.hpp"
#include "languages/dwarf/debug_program.hpp"
#include "languages/dwarf/layout.hpp"

namespace memwalk::dwarf {

// These give nothing unless a pointer is declared at exactly that place, outside any union.
std::optional<DeclaredPointer> pointerInGlobal(Address place, DebugProgram& program);
std::optional<DeclaredPointer> pointerInBlock(uint64_t offset, const Layout& layout);

}  // namespace memwalk::dwarf
