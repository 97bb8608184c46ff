#pragma once

#include "explore/session.hpp"

namespace memwalk::explore {

// Takes over the terminal until the user quits, and then ends the program with `exitStatus`, so
// that nobody waits for work that was given up. A fatal signal has its usual effect, once the
// terminal is restored and no process is paused. No other thread may be running. Throws Error.
[[noreturn]] void exploreAndExit(Session& session, Subject subject, bool showsContents,
                                 int exitStatus);

}  // namespace memwalk::explore
