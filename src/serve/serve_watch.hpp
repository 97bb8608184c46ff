#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

// Runs memwalk watch --listen until it is interrupted. Returns the exit status.
int serveWatch(const Invocation& invocation);

}  // namespace memwalk::cli
