#pragma once

#include "target/target.hpp"

namespace memwalk {

// /proc does not show the thread pointer of a thread that was left asleep. This finds each such
// thread's descriptor in the image by its thread id, and sets the pointer from that.
void findSleepersThreadPointers(Target& target);

}  // namespace memwalk
