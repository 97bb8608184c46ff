#pragma once

#include "base/file.hpp"

namespace memwalk {

// libelf reads sections that zstd has compressed only from its release 0.189 on. If `file` has any,
// this gives a copy in memory that has them unpacked, and otherwise the file itself.
File withZstdSectionsUnpacked(File file);

}  // namespace memwalk
