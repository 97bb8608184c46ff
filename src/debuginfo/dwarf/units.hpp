#pragma once

#include <span>
#include <string>
#include <vector>

#include "debuginfo/dwarf/entry.hpp"

namespace memwalk {

// The units of one module's DWARF: its own, those that it shares with other modules, and those that
// were split off into .dwo files.
struct DwarfUnits {
  std::vector<Entry> list;
  std::vector<std::string> missingFiles;  // the .dwo files that could not be read
};

// `folders` are those of the module's file and of its debug file. libdw looks there for a .dwo
// file, and where it was compiled.
DwarfUnits listUnits(Dwarf* dwarf, std::span<const std::string> folders);

}  // namespace memwalk
