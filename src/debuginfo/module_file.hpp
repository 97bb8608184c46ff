#pragma once

#include "base/file.hpp"
#include "debuginfo/program.hpp"

namespace memwalk {

// The module's file if that is the very build. Otherwise a file is rebuilt from what the target has
// of it in memory, which has its exported symbols and call-frame information.
File openModuleFile(const Program& program, const Module& module);

}  // namespace memwalk
