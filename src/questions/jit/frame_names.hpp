#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/code_log.hpp"
#include "jit/perf_script.hpp"
#include "questions/jit/profile_reports.hpp"

namespace memwalk {

// What each frame of a profile ran. Functions of one name and kind are one.
struct FrameNames {
  std::vector<ProfiledFunction> functions;  // with no samples counted yet
  std::vector<uint32_t> functionOfFrame;
};

// `buildIds` are by path: what the files were when perf ran.
FrameNames nameFrames(const jit::CodeLog& log, const jit::PerfScript& script,
                      const std::map<std::string, std::string>& buildIds, Caveats& caveats);

}  // namespace memwalk
