#pragma once

#include <map>
#include <string>

namespace memwalk {

// Fills in the name of the function at each of these offsets in an ELF file, from its symbols or
// those of its separate debug file. Returns false, and names nothing, if the file is gone or has
// another build id than a non-empty `buildId`.
bool nameFunctions(const std::string& path, std::string_view buildId,
                   std::map<uint64_t, std::string>& namesByOffset);

}  // namespace memwalk
