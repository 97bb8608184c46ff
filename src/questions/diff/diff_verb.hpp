#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb diffVerb();

}  // namespace memwalk::cli
