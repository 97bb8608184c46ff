#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb exploreVerb();

}  // namespace memwalk::cli
