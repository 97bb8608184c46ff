#pragma once

#include <vector>

#include "allocators/pymalloc/arena_table.hpp"
#include "debuginfo/module.hpp"

namespace memwalk::pymalloc {

bool isInterpreter(const Module& module);

// The main interpreter's table, and then those of subinterpreters that have their own.
std::vector<ArenaTable> findArenaTables(const Image& image, const Module& python);

// For a module in which no table was found: whether that is because it has not used pymalloc.
bool isUnused(const Image& image, const Module& python);

}  // namespace memwalk::pymalloc
