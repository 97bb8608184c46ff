#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb whoVerb();

}  // namespace memwalk::cli
