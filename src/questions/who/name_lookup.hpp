#pragma once

#include "analysis/analysis.hpp"
#include "graph/edges.hpp"
#include "questions/who/who_report.hpp"

namespace memwalk {

// Finds the blocks that `name` means: a type, else a global or a holder's path, else the one type
// that it is a part of, else an attribute. Sets what `report` says of them all, and returns one of
// them. Throws Error if it means nothing, or several types.
Node lookUpName(const Analysis& analysis, const std::string& name, WhoReport& report);

}  // namespace memwalk
