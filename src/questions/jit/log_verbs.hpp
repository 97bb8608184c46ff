#pragma once

#include "jit/code_log.hpp"
#include "verb/output.hpp"
#include "verb/verb.hpp"

// What the verbs that read a code log share.
namespace memwalk::cli {

inline constexpr const char* kLogFooter =
    "LOG is what memwalk jit record wrote, or any tool's jitdump or perf map.";

// `own`, then --pid and the options for output.
std::vector<Option> jitOptions(std::vector<Option> own,
                               const Option& destination = Output::usualDestination());

// The first operand.
jit::CodeLog openCodeLog(const Invocation& invocation);
// The value of --pid, checked to be in the log.
std::optional<pid_t> wantedPid(const Invocation& invocation, const jit::CodeLog& log);

}  // namespace memwalk::cli
