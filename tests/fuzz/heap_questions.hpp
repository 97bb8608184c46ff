#pragma once

#include "analysis/analysis.hpp"

namespace memwalk::fuzz {

// Walks the heap, and checks that its blocks make sense.
void walkAndCheck(const Analysis& analysis);

// Asks for the leaks, and one of the other questions, which `choice` picks: all would be slow.
void askOfHeap(const std::shared_ptr<const Analysis>& analysis, size_t choice);

// The same, of the questions that need debug information.
void askOfTypes(const std::shared_ptr<const Analysis>& analysis, size_t choice);

}  // namespace memwalk::fuzz
