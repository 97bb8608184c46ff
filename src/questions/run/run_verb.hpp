#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb runVerb();

}  // namespace memwalk::cli
