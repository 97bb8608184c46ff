#pragma once

#include <elfutils/libdwfl.h>

#include <string>
#include <vector>

#include "base/file.hpp"

// Left to itself, libdw opens whatever a module's links name, be it a pipe or a device, and from
// our root. These functions check each file before libdw gets it.
namespace memwalk {

struct DebugFileSearch {
  std::string root;                  // in which a debug link is followed
  std::vector<std::string> folders;  // of the files that libdw has been given

  // A descriptor of `file` for libdw to read and close, or -1.
  int handOver(File file);
};

// For Dwfl_Callbacks::find_debuginfo. The module's name is its path, and its user data points at a
// DebugFileSearch.
int findDebugFile(Dwfl_Module* module, void** search, const char* name, Dwarf_Addr base,
                  const char* path, const char* link, GElf_Word checksum, char** found);

// Null if the module has no DWARF, or shares it with a file that is not one of this system's.
Dwarf* safeDwarfOf(Dwfl_Module* module, Dwarf_Addr& bias);

// The file with this build id, from /usr/lib/debug or debuginfod. It may have symbols and no code.
File findFileByBuildId(Bytes buildId);

}  // namespace memwalk
