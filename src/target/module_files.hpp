#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "target/image.hpp"
#include "target/region.hpp"

// Code and constants are in no core file, and reading them from a process would fault them in.
// They come from the files that the target names, which makes those files untrusted input.
namespace memwalk {

// The regions of one mapping of one file, in address order. The first has the ELF header, if any,
// unless a core leaves that out.
using FileRegions = std::vector<const Region*>;
std::vector<FileRegions> groupByFile(const std::vector<Region>& regions);

// Opens `path` as a process whose root is `root` would see it: no link leads outside.
// Only a regular file is opened, never a device, a pipe or one of the kernel's.
File openInRoot(const std::string& root, std::string_view path);
File openRegular(const std::string& path);

// A file stands in for a module only if it is the very build. `dumped` is the module's first page.
bool isSameBuild(Bytes dumped, const File& file);

// Adds the file's bytes to the image, at the addresses where `regions` map them.
void addFilePages(const File& file, const FileRegions& regions, Image::Parts& image);

}  // namespace memwalk
