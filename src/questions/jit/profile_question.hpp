#pragma once

#include "jit/code_log.hpp"
#include "questions/jit/profile_reports.hpp"

namespace memwalk {

// Where the samples in `perfData` were taken, with JIT code named by `log`. Runs perf script.
JitProfileReport answerJitProfile(const jit::CodeLog& log, const std::string& perfData,
                                  std::optional<pid_t> pid, bool withSamples);

}  // namespace memwalk
