#pragma once

#include "debuginfo/jit_code.hpp"
#include "questions/map/map_report.hpp"
#include "target/target.hpp"

namespace memwalk {

// Adds the methods that lie in the target's executable memory, the largest first.
void listJitCode(const JitCode& code, const Target& target, MapReport& report);

}  // namespace memwalk
