#pragma once

#include <string>
#include <vector>

#include "questions/why/why_report.hpp"
#include "space/budget.hpp"
#include "space/diagnosis.hpp"

namespace memwalk {

// Which rule refused, with its arithmetic.
std::string explainRefusal(const Diagnosis& diagnosis, const Demand& demand, const Limits& limits);

// Explains why something that the user can see, such as free RAM, did not prevent the failure.
std::vector<std::string> explainSurprise(const Diagnosis& diagnosis, const Budget& budget,
                                         const Limits& limits, const std::vector<Frame>& stack);

// Commands and settings, ready to be copied.
std::vector<std::string> suggestRemedies(const Diagnosis& diagnosis);

}  // namespace memwalk
