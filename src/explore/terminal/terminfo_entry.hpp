#pragma once

#include <string>

namespace memwalk::explore {

inline constexpr const char* kOwnTerminalName = "memwalk";

// For a terminal that the machine has no description of: one of what xterm, tmux, screen and the
// Linux console have in common, as a value for $TERMINFO.
std::string ownTerminfoEntry();

}  // namespace memwalk::explore
