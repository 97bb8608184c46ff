#pragma once

#include <variant>

#include "analysis/analysis.hpp"
#include "questions/who/who_report.hpp"

namespace memwalk {

struct WhoQuestion {
  std::variant<Address, std::string> about;  // or a type's name, a global's, or a holder's path
  std::string jitLog;
  bool withContents = false;

  // Throws Error if nothing, or more than one type, goes by that name.
  WhoReport answer(const Analysis& analysis) const;
};

}  // namespace memwalk
