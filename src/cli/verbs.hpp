#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

// The verbs of the questions, and the explorer, which is built on them. In the order of the help.
std::vector<Verb> programVerbs();

}  // namespace memwalk::cli
