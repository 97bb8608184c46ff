#pragma once

#include "heap/heap.hpp"
#include "heap/object_model.hpp"

namespace memwalk {

// If the heap has owners, puts a model first that gives their records' types and their remedies.
void addOwnerModel(const Heap& heap, ObjectModels& models);

}  // namespace memwalk
