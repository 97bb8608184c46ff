#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/frame.hpp"
#include "debuginfo/dwarf/units.hpp"

namespace memwalk {

// A function or a variable, at the addresses that its module's file gives it.
struct Symbol {
  Range range;
  std::string_view name;  // mangled
};

// The functions, variables, files and lines of one module: the one place where an address gets its
// name. They come from the module's file, a separate debug file, or a debuginfod server if
// DEBUGINFOD_URLS names one. Each table is read when it is first needed.
class ModuleSymbols {
 public:
  // `file` is the very build, and `path` is where the target had it, within `root`. A file that was
  // rebuilt from memory has addresses that loading moved by `bias`.
  ModuleSymbols(const File& file, std::string path, std::string root, uint64_t bias = 0);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;
  ~ModuleSymbols();

  // These take an address as the file has it, and give null if no symbol covers it.
  const Symbol* functionAt(Address offset);
  const Symbol* variableAt(Address offset);

  // The inlined functions at `place.offset`, innermost first, and then the function that they are
  // in. Each is `place` with what more is known of it.
  std::vector<Frame> framesAt(const Frame& place);

  struct DebugInfo {
    DwarfUnits units;  // none if the module has no DWARF
    uint64_t bias;     // to add to its addresses, to get those that the file has
  };
  DebugInfo debugInfo();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memwalk
