#pragma once

#include <memwalk/heap.h>

#include "analysis/examine.hpp"

// Checks the C caller's structs, and converts them to ours. A mistake throws UsageError.
namespace memwalk::api {

// Allocates nothing for the defaults.
AnalysisOptions readOptions(const memwalk_options* given);

Target copyCallersMemory(const memwalk_memory* given, const CopyOptions& options);

}  // namespace memwalk::api
