#pragma once

#include "allocators/mimalloc/v3/pages.hpp"
#include "heap/allocator.hpp"

namespace memwalk::mimalloc::v3 {

struct Copy {
  std::string module;
  bool isInCPython;  // whose objects lie behind a header
  Pages pages;
};

// The names of its zones begin with `namePrefix`.
void walkPages(const Target& target, const Copy& copy, const std::string& namePrefix,
               const WalkOptions& options, std::vector<Span>& spans, HeapFacts& facts);

}  // namespace memwalk::mimalloc::v3
