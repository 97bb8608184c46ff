#pragma once

#include "questions/jit/jit_reports.hpp"

namespace memwalk::text {

// Wording that the text and the page share.

// Empty if the log does not tell.
std::string describeLiveCode(const JitListReport& report);
std::string conclusionOf(const JitListReport& report);
std::string describeEnd(const std::optional<std::string>& ended, bool inferred);
// Rounded up, so that --at finds the code that was loaded then.
std::string formatTime(std::optional<uint64_t> nanoseconds);

}  // namespace memwalk::text
