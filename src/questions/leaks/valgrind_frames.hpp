#pragma once

#include "questions/leaks/suppressions.hpp"

// Valgrind names the frames of a stack in its own way. It replaces the allocator, reads what is
// inlined in the C library, chooses other aliases, and resolves symbolic links.
namespace memwalk {

// Whether the lines of an entry match the inner end of `stack`. That begins with the allocator's
// entry point, which is a frame with no name if a pool gave the block.
bool fitsValgrindEntry(std::span<const Suppression::FramePattern> lines,
                       std::span<const Frame> stack);

// The lines of an entry that both Valgrind and memwalk match with `stack`, which begins likewise.
std::vector<std::string> valgrindLinesFor(std::span<const Frame> stack);

}  // namespace memwalk
