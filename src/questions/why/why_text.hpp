#pragma once

#include "questions/why/why_report.hpp"

namespace memwalk::text {

// What the text and the page share.

std::string describeCall(const FailureReport& failure);
void writeLimits(const WhyReport& report, Page& page);

}  // namespace memwalk::text
