#pragma once

#include "debuginfo/program.hpp"

namespace memwalk::mimalloc {

// One pass over its variables, which rules out nearly every module that has no copy.
bool mayHaveHeap(const Image& image, const Module& module);

// Whether a heap of any release lies among the variables of `module`, and has a page.
bool hasHeapWithPages(const Image& image, const Module& module);

// Whether `module` has a copy of mimalloc that holds blocks, even of a layout that cannot be read.
// `program` has an image.
bool isInUse(const Program& program, const Module& module);

}  // namespace memwalk::mimalloc
