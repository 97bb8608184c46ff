#pragma once

#include "questions/jit/jit_questions.hpp"

namespace memwalk {

// Writes the fewest unambiguous perf maps into `directory`, with the report as index.json. Maps
// that an earlier run left there are removed if `mayReplace`, and are otherwise an Error.
JitMapsReport writeMapFiles(const jit::CodeLog& log, std::optional<pid_t> pid,
                            const std::string& directory, bool mayReplace);

}  // namespace memwalk
