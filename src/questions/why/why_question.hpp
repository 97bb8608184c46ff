#pragma once

#include <optional>

#include "analysis/examine.hpp"
#include "debuginfo/jit_code.hpp"
#include "questions/why/why_report.hpp"

namespace memwalk {

// How near a process is to its limits, and whether it could have `size` more. `target` needs no
// image.
WhyReport answerWhy(const Target& target, std::optional<uint64_t> size);

// The same of a core or a snapshot, with how it died and what can be inferred.
WhyReport answerWhy(const Analysis& analysis, std::optional<uint64_t> size,
                    const JitCode& code = {});

// These two add the failures that the target recorded, if it was started by memwalk run. The
// process is not paused.
WhyReport answerWhyOfProcess(pid_t pid, std::optional<uint64_t> size,
                             const AnalysisOptions& options);
WhyReport answerWhyOfCopy(const Analysis& analysis, std::optional<uint64_t> size,
                          const std::string& jitLog);

}  // namespace memwalk
