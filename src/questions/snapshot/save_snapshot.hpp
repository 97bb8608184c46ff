#pragma once

#include "base/new_file.hpp"
#include "heap/allocator.hpp"

namespace memwalk {

struct SaveOptions {
  bool includeDontDump = false;
  WalkOptions walk;
};

// Writes a snapshot of `target`, whose regions are from smaps, and publishes it. Of MADV_DONTDUMP
// memory it has only pointers and the allocators' metadata, so that its heap and its leaks are the
// target's. Returns what the user should know of that. Throws Error.
Caveats saveSnapshot(const Target& target, const SaveOptions& options, NewFile& file);

}  // namespace memwalk
