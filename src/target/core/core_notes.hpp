#pragma once

#include <vector>

#include "target/elf_view.hpp"
#include "target/target.hpp"

namespace memwalk {

// What the NT_FILE note says.
struct MappedFiles {
  std::vector<Region> regions;  // sorted; the note does not tell their permissions
  uint64_t offsetUnit = 0;      // the page size if the kernel wrote the note, and 1 if gdb did
};

// Gives `target`, whose architecture is set, its identity and its threads.
MappedFiles readCoreNotes(const std::vector<ElfView::Note>& notes, Target& target);

// The reverse: the notes that the kernel would write.
std::string writeCoreNotes(const Target& target);
std::string elfNote(std::string_view owner, uint32_t type, Bytes data);

}  // namespace memwalk
