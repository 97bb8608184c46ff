#pragma once

#include "allocators/tcmalloc/page_map.hpp"

namespace memwalk::tcmalloc {

// As they start, older releases make a MallocExtension, replace it, and never free it. That leak of
// one word is not the program's.
std::optional<Address> findDroppedExtension(const Image& image, const State& state,
                                            std::span<const PageSpan> spans);

}  // namespace memwalk::tcmalloc
