#pragma once

#include "questions/diff/group_totals.hpp"

namespace memwalk {

// One of the two things that diff compares.
struct DiffSide {
  std::string name;  // for messages
  TargetSpec spec;
  std::optional<Report> saved;  // if `spec` is a saved report

  template <class Specific>
  const Specific* savedAs() const {
    return saved ? saved->as<Specific>() : nullptr;
  }
};

// Examines each side that is not a saved report, one at a time, and compares the two. An empty `by`
// picks the best grouping that both sides have. If either is a leak report, only what is lost is
// compared. Throws Error.
DiffReport compareSides(const DiffSide& before, const DiffSide& after, std::string by,
                        const AnalysisOptions& options);

}  // namespace memwalk
