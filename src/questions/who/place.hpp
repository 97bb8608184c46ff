#pragma once

#include "analysis/analysis.hpp"
#include "debuginfo/jit_code.hpp"
#include "questions/who/who_report.hpp"

namespace memwalk {

struct Place {
  std::string kind;  // as a WhoReport has it
  std::string description;
};

// Of an address that is in no used block.
Place describePlace(const Analysis& analysis, Address address, const JitCode& code);

}  // namespace memwalk
