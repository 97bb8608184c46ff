#pragma once

#include <optional>

#include "report/report.hpp"
#include "stacks/jit_code.hpp"
#include "target/target.hpp"

namespace memwalk {

// Nothing unless the target died of a signal. It has an image.
std::optional<DeathReport> describeDeath(const Target& target, const JitCode& code = {});

// That is the thread which died or failed. The preloaded library's frames are left out.
std::vector<Frame> stackOfFirstThread(const Target& target, const JitCode& code);

}  // namespace memwalk
