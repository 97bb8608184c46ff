#pragma once

#include "analysis/analysis.hpp"
#include "analysis/crash/abort_message.hpp"

namespace memwalk {

// The call to free or realloc in which the first thread crashed. Nothing if it was in no such call,
// or if the pointer that was passed is in doubt.
std::optional<FailedCallReport> findFailedCall(const Analysis& analysis,
                                               const std::optional<AbortMessage>& message);

}  // namespace memwalk
