#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb watchVerb();

}  // namespace memwalk::cli
