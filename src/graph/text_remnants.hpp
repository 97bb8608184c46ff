#pragma once

#include <span>

#include "target/image.hpp"

namespace memwalk {

// A string that ends partway through a word of a recycled buffer leaves the upper bytes of an old
// pointer after its terminator, and the word then points into the middle of some other block. This
// says whether that is all that `word` is, wherever it is in `pieces`, which lie in `image`.
bool isOnlyEndOfText(Address word, std::span<const Bytes> pieces, const Image& image);

}  // namespace memwalk
