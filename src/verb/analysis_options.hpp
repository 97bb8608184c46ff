#pragma once

#include "analysis/examine.hpp"
#include "verb/verb.hpp"

namespace memwalk::cli {

// Reads the options that targetOptions() lists, and loads the plug-ins that they name.
AnalysisOptions analysisOptionsOf(const Invocation& invocation);

}  // namespace memwalk::cli
