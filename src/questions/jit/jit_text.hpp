#pragma once

#include "questions/jit/jit_reports.hpp"

namespace memwalk::text {

// What the text and the page share.

inline constexpr std::string_view kReusesCaption = "What replaced what";
inline constexpr std::string_view kMethodsCaption = "Methods";

void writeMethods(const std::vector<JitMethod>& methods, Page& page);
std::string describeEnd(const std::optional<std::string>& ended, bool inferred);
// Rounded up, so that --at finds the code that was loaded then.
std::string formatTime(std::optional<uint64_t> nanoseconds);

}  // namespace memwalk::text
