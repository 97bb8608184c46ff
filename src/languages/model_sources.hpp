#pragma once

#include <functional>

#include "debuginfo/symbolizer.hpp"
#include "debuginfo/unwinder.hpp"
#include "heap/object_model.hpp"

namespace memwalk {

struct TypeHints;

// A block that the leak scan found lost, or possibly lost.
struct DoubtedBlock {
  BlockNumber block;
  bool isDefinitelyLost;
};

// What an object model is made from. All that it refers to outlives the model.
struct ModelSources {
  const Program& program;
  const BlockIndex& index;
  Symbolizer& symbolizer;
  Unwinder& unwinder;
  HeapNames& names;
  const TypeHints* hints;                                  // may be null
  std::function<std::vector<DoubtedBlock>()> findDoubted;  // ascending; it runs the scan
};

}  // namespace memwalk
