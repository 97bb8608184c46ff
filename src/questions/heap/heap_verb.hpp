#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb heapVerb();

}  // namespace memwalk::cli
