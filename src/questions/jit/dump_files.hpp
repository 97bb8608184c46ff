#pragma once

#include "jit/code_log.hpp"
#include "questions/jit/profile_reports.hpp"

namespace memwalk {

// Writes a jitdump for each process into `directory`. perf inject reads only the dumps that it saw
// a process map, so `perfData` is copied there too, with records added that say so.
JitExportReport writeDumpFiles(const jit::CodeLog& log, std::optional<pid_t> pid,
                               const std::optional<std::string>& perfData,
                               const std::string& directory, bool mayReplace);

}  // namespace memwalk
