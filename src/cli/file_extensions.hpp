#pragma once

#include <string>

#include "report/formats.hpp"

// What the extension of a file's name promises. A file never gets a name that promises what it is
// not: all of these throw UsageError instead.
namespace memwalk::cli {

// Text, if the extension names no format at all, as .log does not.
const Format& formatOfFile(const std::string& path);

// `what` is written as it is: "report", for instance.
void requireUncompressedName(const std::string& path, std::string_view what);
void requireSnapshotName(const std::string& path);

}  // namespace memwalk::cli
