#pragma once

#include "heap/object_model.hpp"
#include "languages/java/java_heap.hpp"

namespace memwalk::java {

// Each of these appends to `roots`.
void addStaticFields(const JavaHeap& heap, const hotspot::Class& type,
                     std::vector<NamedVariable>& roots);
void addThreadObjects(const JavaHeap& heap, std::vector<NamedVariable>& roots);

// Static fields, threads, what their frames point at, and the classes themselves.
std::vector<NamedVariable> findJavaRoots(const JavaHeap& heap);

}  // namespace memwalk::java
