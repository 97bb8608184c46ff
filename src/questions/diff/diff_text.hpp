#pragma once

#include "questions/diff/diff_report.hpp"

namespace memwalk::text {

// Wording that the text and the page share.

// Empty if it grew too little to matter.
std::string describePageGrowth(const DiffReport& report);
std::string describeChange(const DiffReport& report);

}  // namespace memwalk::text
