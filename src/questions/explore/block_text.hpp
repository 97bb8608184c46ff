#pragma once

#include "analysis/analysis.hpp"

namespace memwalk {

// A sample of a block's contents, to tell it from others in a list: the text that it begins with,
// else the longest text near its start, as an object has a header, else its first bytes.
std::string sampleText(const Analysis& analysis, const Block& block);

}  // namespace memwalk
