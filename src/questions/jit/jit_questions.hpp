#pragma once

#include "analysis/report_header.hpp"
#include "jit/code_log.hpp"
#include "questions/jit/jit_reports.hpp"

// With no `pid`, a question is about every process in the log.
namespace memwalk {

JitHeader headerFor(const jit::CodeLog& log);

JitListReport answerJitList(const jit::CodeLog& log, std::optional<pid_t> pid, bool withReuses);

// With no `time`, every method that was ever there.
JitResolveReport answerJitResolve(const jit::CodeLog& log, std::optional<pid_t> pid,
                                  Address address, std::optional<jit::Time> time);
// `samples` are of one process.
JitResolveReport answerJitResolve(const jit::CodeLog& log, std::span<const jit::Sample> samples);

}  // namespace memwalk
