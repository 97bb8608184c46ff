#pragma once

#include "report/text/page.hpp"

namespace memwalk::text {

// The stack of a thread that failed or died.
void writeStack(uint64_t thread, const std::vector<Frame>& stack, Page& page);

}  // namespace memwalk::text
