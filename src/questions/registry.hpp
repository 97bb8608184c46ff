#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

// In the order of the help. The first is the default.
std::vector<Verb> allVerbs();

}  // namespace memwalk::cli
