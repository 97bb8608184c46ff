// Cores and snapshots, compressed or not.
#include <zlib.h>

#include "analysis/examine.hpp"
#include "answers.hpp"
#include "files.hpp"
#include "fuzzers.hpp"
#include "heap_questions.hpp"
#include "questions/why/recorded_failures.hpp"
#include "questions/why/why_question.hpp"
#include "target/snapshot/snapshot_notes.hpp"

namespace memwalk::fuzz {
namespace {

// No mutation of a snapshot's note would get past its checksum.
void mendChecksum(const File& file) {
  constexpr uint64_t kChecksumAt = 4;
  constexpr uint64_t kBodyAt = 8;
  if (file.size() == 0) return;
  const Mapping mapping = Mapping::writable(file, file.size());
  const ElfView elf = ElfView::parse(mapping.bytes()).value_or(ElfView());
  for (const ElfView::Note& note : elf.notes) {
    const Bytes body = slice(note.data, kBodyAt);
    if (note.owner != kSnapshotNoteOwner || body.empty()) continue;
    setField(mapping.bytes(), &note.data[kChecksumAt] - mapping.bytes().data(), sizeof(uint32_t),
             crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
  }
}

}  // namespace

void fuzzCore(Bytes input) {
  const MemoryFile file = MemoryFile::withHoles(input);
  mendChecksum(file.file());
  Target target;
  unlessRefused([&] { target = openCore(file.path(), {emptyRoot()}); });
  if (!target.image) return;
  const auto analysis = examine(std::move(target), {.walk = {.listFreeBlocks = true}});

  for (Address end; const Region& region : analysis->target().regions)
    MEMWALK_CHECK(std::exchange(end, region.range.end) <= region.range.start);
  walkAndCheck(*analysis);
  unlessRefused([&] { askOfHeap(analysis, input.size()); });
  unlessRefused([&] { checkText(answerWhy(*analysis, std::nullopt)); });
}

}  // namespace memwalk::fuzz
