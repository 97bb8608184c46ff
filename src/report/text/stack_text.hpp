#pragma once

#include <span>

#include "report/text/page.hpp"

namespace memwalk::text {

// A line for each frame, or for the `usual` first unless --top says otherwise.
std::vector<std::string> describeStack(std::span<const Frame> stack, size_t usual, const Page& page,
                                       const std::string& prefix = "");

// "2 s ago". A file's clock stops at the last call that was recorded.
std::string describeWhen(uint64_t ageNanoseconds, const TargetInfo& target);

std::string describeAge(uint64_t nanoseconds);

}  // namespace memwalk::text
