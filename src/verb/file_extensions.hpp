#pragma once

#include <span>
#include <string>

#include "report/formats.hpp"

// Checks that a file's extension matches what is written to it. All of these throw UsageError if it
// does not.
namespace memwalk::cli {

// Text, if the extension names no format at all, as .log does not.
const Format& formatOfFile(const std::string& path, std::span<const Format* const> formats);

// `what` is written as it is: "report", for instance.
void requireUncompressedName(const std::string& path, std::string_view what);
void requireSnapshotName(const std::string& path);

}  // namespace memwalk::cli
