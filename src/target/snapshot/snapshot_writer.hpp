#pragma once

#include "base/new_file.hpp"
#include "target/target.hpp"

namespace memwalk {

// Throws Error unless there is room for a snapshot of about `bytes` of memory.
void requireRoomForSnapshot(const NewFile& file, uint64_t bytes);

// Writes an ELF core from which `target` can be read back, and publishes it. Throws Error.
void writeSnapshot(const Target& target, NewFile& file);

}  // namespace memwalk
