#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/elf_view.hpp"
#include "target/target.hpp"

namespace memwalk {

// A snapshot is a core with one more note, which holds what a core has no place for.
// docs/snapshots.md gives its format.
inline constexpr std::string_view kSnapshotNoteOwner = "MEMWALK";
inline constexpr uint32_t kSnapshotNoteType = 0x4d574b31;

// What is known of the image besides its bytes.
struct ImageFacts {
  std::vector<Range> fromFiles;
  std::vector<Gap> gaps;
};

std::string encodeSnapshotNote(const Target& target, const ImageFacts& image);

// Gives `target` its regions, pages and caveats. Nothing if the core is no snapshot, or if the note
// is damaged, which is a caveat. Throws Error if it is of a later version.
std::optional<ImageFacts> readSnapshotNote(const std::vector<ElfView::Note>& notes, Target& target);

}  // namespace memwalk
