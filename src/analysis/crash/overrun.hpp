#pragma once

#include "target/image.hpp"

namespace memwalk {

// How far the text or the repeated byte that a block ends with goes on, on either side of `end`. A
// text includes its NUL. It is empty, at `end`, unless it crosses `end` within `bounds`.
Range findRunAcross(const Image& image, Address end, Range bounds);

bool isText(std::string_view bytes);

}  // namespace memwalk
