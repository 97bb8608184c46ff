#pragma once

#include "heap/allocator.hpp"
#include "heap/hotspot/classes.hpp"

namespace memwalk::hotspot {

// The JVM's memory outside its heap and malloc, by what it is for.
std::vector<RuntimeArea> findAreas(const Vm& vm, const ClassTable& classes);

// For a heap that is not walked.
RuntimeArea measureJavaHeap(const Vm& vm);

}  // namespace memwalk::hotspot
