#pragma once

#include "heap/object_model.hpp"
#include "languages/dwarf/debug_program.hpp"

namespace memwalk::dwarf {

// The room that the containers in one field or variable have beyond their elements.
struct UnusedCapacity {
  std::string place;  // "Buffer.data"
  std::string noun;   // "vector"
  uint64_t bytes = 0;
  uint64_t usedBytes = 0;
  uint64_t containers = 0;  // that have any
  uint64_t emptyContainers = 0;
};

ModelFinding findingOf(const UnusedCapacity& capacity, SourceLanguage language);

// Empty unless debug information has named the holder.
std::vector<std::string> remediesForDeclared(const LargeHolder& holder);
std::vector<std::string> remediesForOwnerCycles(const OwnerCycles& cycles);

std::string adviceOnMissingDebugInfo(std::string_view module);
// Nothing unless the names end at a void pointer or a union.
std::optional<std::string> adviceOnHint(const LargeHolder& holder, DebugProgram& program);

}  // namespace memwalk::dwarf
