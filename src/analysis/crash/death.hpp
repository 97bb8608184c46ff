#pragma once

#include <optional>

#include "analysis/analysis.hpp"
#include "debuginfo/jit_code.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// Nothing unless the target died of a signal. It has an image.
std::optional<DeathReport> describeDeath(const Analysis& analysis);

// That is the thread which died or failed. The preloaded library's frames are left out.
std::vector<Frame> stackOfFirstThread(const Analysis& analysis, const JitCode& code);

}  // namespace memwalk
