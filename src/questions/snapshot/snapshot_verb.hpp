#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb snapshotVerb();

}  // namespace memwalk::cli
