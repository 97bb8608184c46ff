#pragma once

#include "heap/object_model.hpp"
#include "languages/java/java_heap.hpp"

namespace memwalk::java {

// A cleaner's action frees a direct buffer's or a zlib stream's native memory, and outlives that
// object. All cleaners are in one list, so any live one would seem to hold the others' memory.
bool freesNativeMemory(const hotspot::Class& type);

// The root that names those of `actions` whose objects no longer lead to them.
TypedPointers::Variable rootOfCleaners(std::span<const std::vector<Address>> actions);

ModelFinding findingOfCleaners();

}  // namespace memwalk::java
