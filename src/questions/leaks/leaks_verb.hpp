#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb leaksVerb();

}  // namespace memwalk::cli
