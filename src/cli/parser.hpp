#pragma once

#include <span>

#include "verb/verb.hpp"

namespace memwalk::cli {

// Runs the verb that `arguments` ask for, or prints the help or the version. Returns the exit
// status. The first verb is the default. Throws UsageError.
int dispatch(std::span<const Verb> verbs, std::vector<std::string> arguments);

// The first and the last part of memwalk --help.
std::string_view helpOpening();
std::string_view helpOnTargets();

}  // namespace memwalk::cli
