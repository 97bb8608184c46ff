#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb overviewVerb();

}  // namespace memwalk::cli
