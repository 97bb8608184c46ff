#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb whyVerb();

}  // namespace memwalk::cli
