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

// All that an answer says of a block but what it retains, which takes a pass over the graph. The
// fields are of the object at `address`, or else at the block's start.
WhoBlock describeBlock(const Analysis& analysis, BlockNumber number, std::optional<Address> address,
                       bool withContents);

}  // namespace memwalk
