#pragma once

#include <functional>

#include "base/bytes.hpp"
#include "target/module_files.hpp"

namespace memwalk {

// Older gcore, and a coredump_filter without bit 4, leave out a module's first page, which has its
// build id. The file is then checked against the dynamic section, which is in the module's data.
// Returns where the file's read-only segments were mapped, or nothing if the file is not that
// module. `dumped` gives the core's bytes of a range.
std::vector<Region> locateReadOnlySegments(const File& file, const FileRegions& regions,
                                           uint64_t pageBytes,
                                           const std::function<Bytes(Range)>& dumped);

}  // namespace memwalk
