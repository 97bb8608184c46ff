#pragma once

#include "target/target.hpp"

namespace memwalk {

// /proc does not show the thread pointer of a thread that was left asleep. This gives each the one
// whose descriptor in the image has its id.
void findSleepersThreadPointers(Target& target);

}  // namespace memwalk
