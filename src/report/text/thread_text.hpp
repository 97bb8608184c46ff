#pragma once

#include "report/text/page.hpp"

namespace memwalk::text {

// The stack of a thread that failed or died.
void writeStack(uint64_t thread, const std::vector<Frame>& stack, Page& page);

// The abort message, if there is one, and the stack.
void writeDeath(const DeathReport& death, Page& page);

}  // namespace memwalk::text
