#pragma once

#include "questions/why/why_report.hpp"

namespace memwalk::text {

// Wording that the text and the page share.

std::string conclusionOf(const WhyReport& report);
std::string describeCall(const FailureReport& failure);
std::string labelOf(const LimitReport& limit);
std::string amount(const LimitReport& limit, uint64_t value);

}  // namespace memwalk::text
