#pragma once

#include "base/range_set.hpp"
#include "target/target.hpp"

namespace memwalk {

// These runtimes export no list of their memory. They take it in aligned pieces, which are
// recognised by their headers.
RangeSet findV8Pages(const Target& target);
RangeSet findPhpChunks(const Image& image);  // and its huge blocks
RangeSet findRubyPages(const Image& image);

}  // namespace memwalk
