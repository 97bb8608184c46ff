#pragma once

#include "heap/object_model.hpp"
#include "languages/java/java_heap.hpp"

namespace memwalk::java {

// Several loaders with a copy each of one class are what reloading leaves behind. The JVM's records
// point at a loader until it is unloaded, so only a static field of another loader's class, or a
// thread, shows that one is kept alive.
std::optional<ModelFinding> findKeptLoaders(const JavaHeap& heap);

}  // namespace memwalk::java
