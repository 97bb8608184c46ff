#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/caveats.hpp"
#include "base/file.hpp"
#include "base/mapping.hpp"
#include "jit/timeline.hpp"

namespace memwalk::jit {

// What a file says of JIT code, whatever its format.
struct CodeLog {
  enum class Format { Log, Jitdump, PerfMap };

  std::string path;
  Format format = Format::Log;
  Timeline timeline;
  Caveats caveats;
  Mapping storage;  // which the timeline's text points into

  // A perf map has no times. Its line numbers stand in, to give an order, and must not be shown.
  bool hasTimes() const { return format != Format::PerfMap; }
  std::string_view formatName() const;
};

// Tells the format by the contents. Damage gives the whole records and a caveat. Throws Error.
CodeLog readCodeLog(const File& file, const std::string& path);
CodeLog readCodeLog(const std::string& path);

// The process that is meant: `wanted`, or else the only one. Throws Error, listing the choices.
pid_t chooseProcess(const CodeLog& log, std::optional<pid_t> wanted);

}  // namespace memwalk::jit
