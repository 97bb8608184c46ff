#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb mapVerb();

}  // namespace memwalk::cli
