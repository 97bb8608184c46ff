#include "target/snapshot/snapshot_writer.hpp"

#include <elf.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/units.hpp"
#include "target/core/core_notes.hpp"
#include "target/live/memory_budget.hpp"
#include "target/snapshot/snapshot_notes.hpp"
#include "target/snapshot/snapshot_sink.hpp"

namespace memwalk {
namespace {

// Of the segments in the file. It is part of the format, whatever the target's page size.
constexpr uint64_t kSegmentAlignment = 4 * kKiB;

// Part of a region. Its first `storedBytes` are in the file.
struct StoredSegment {
  const Region* region;
  Range range;
  uint64_t storedBytes = 0;
  uint64_t offset = 0;
};

// Of the modules' own pages, symbols and constants are kept. Code is read only where a thread is.
RangeSet neededFilePages(const Target& target) {
  std::vector<Range> positions;
  for (const Thread& thread : target.threads)
    positions.push_back(Range::sized(thread.programCounter(), 1));
  const RangeSet running(std::move(positions));
  std::vector<Range> needed;
  for (const Region& region : target.regions) {
    const bool isOnlyCode = region.executable && region.fileOffset != 0;
    if (isOnlyCode ? !running.overlaps(region.range) : !region.readable) continue;
    for (const Extent& extent : target.image->extentsIn(region.range)) {
      if (extent.fromFile) needed.push_back(extent.range.clippedTo(region.range));
    }
  }
  return RangeSet(std::move(needed));
}

// A reservation with a few pages in it becomes a few segments, not a terabyte of holes.
void planSegments(const Region& region, const Image& image, const RangeSet& filePages,
                  std::vector<StoredSegment>& segments) {
  const uint64_t widestHole = region.isAnonymous() ? 64 * kKiB : 0;
  segments.push_back({&region, region.range});
  bool fromFile = false;
  for (const Extent& extent : image.extentsIn(region.range)) {
    const Range part = extent.range.clippedTo(region.range);
    if (extent.fromFile && !filePages.contains(part)) continue;
    StoredSegment* last = &segments.back();
    const bool changesKind = std::exchange(fromFile, extent.fromFile) != extent.fromFile;
    if (part.start != last->range.start &&
        (changesKind || part.start - last->range.start > last->storedBytes + widestHole)) {
      last->range.end = part.start;
      last = &segments.emplace_back(StoredSegment{&region, {part.start, region.range.end}});
    }
    last->storedBytes = part.end - last->range.start;
  }
}

template <class Struct>
void appendStruct(std::string& out, const Struct& value) {
  out += asText(std::as_bytes(std::span(&value, 1)));
}

// All that precedes the memory. It also gives each segment its place in the file.
template <class Header, class ProgramHeader, class SectionHeader>
std::string layOut(const Arch& arch, const std::string& notes,
                   std::vector<StoredSegment>& segments) {
  using Word = decltype(Header::e_phoff);
  const auto count = static_cast<uint32_t>(segments.size() + 1);
  Header header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
                            sizeof(Word) == 8 ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                .e_type = ET_CORE,
                .e_machine = arch.elfMachine,
                .e_version = EV_CURRENT,
                .e_phoff = sizeof(Header) + sizeof(SectionHeader),
                .e_ehsize = sizeof(Header),
                .e_phentsize = sizeof(ProgramHeader),
                .e_phnum = static_cast<uint16_t>(std::min<uint32_t>(count, PN_XNUM))};
  if (count >= PN_XNUM) {  // then the count is in a section header
    header.e_shoff = sizeof(Header);
    header.e_shentsize = sizeof(SectionHeader);
    header.e_shnum = 1;
  }
  std::string out;
  appendStruct(out, header);
  appendStruct(out, SectionHeader{.sh_size = 1, .sh_info = count});

  const uint64_t notesOffset = header.e_phoff + count * sizeof(ProgramHeader);
  appendStruct(out, ProgramHeader{.p_type = PT_NOTE,
                                  .p_offset = static_cast<Word>(notesOffset),
                                  .p_filesz = static_cast<Word>(notes.size()),
                                  .p_align = 4});
  uint64_t offset = roundUp(notesOffset + notes.size(), kSegmentAlignment);
  for (StoredSegment& segment : segments) {
    const Region& region = *segment.region;
    segment.offset = std::exchange(offset, offset + segment.storedBytes);
    ProgramHeader load{.p_type = PT_LOAD,
                       .p_offset = static_cast<Word>(segment.offset),
                       .p_vaddr = static_cast<Word>(segment.range.start.value),
                       .p_filesz = static_cast<Word>(segment.storedBytes),
                       .p_memsz = static_cast<Word>(segment.range.size()),
                       .p_align = kSegmentAlignment};
    load.p_flags = (region.readable ? PF_R : 0) | (region.writable ? PF_W : 0) |
                   (region.executable ? PF_X : 0);
    appendStruct(out, load);
  }
  return out + notes;
}

}  // namespace

void requireRoomForSnapshot(const NewFile& file, uint64_t bytes) {
  struct statfs disk {};
  if (fstatfs(file.file().descriptor(), &disk) != 0 || disk.f_blocks == 0) return;
  uint64_t room = disk.f_bavail * disk.f_bsize;
  if (disk.f_type == TMPFS_MAGIC) room = std::min(room, memoryHeadroom(getpid()) / 2);
  const bool compressed = SnapshotSink::isCompressed(file.path());
  if (compressed) bytes /= 4;  // a guess; running out later leaves nothing behind either
  if (bytes <= room) return;
  throw Error("{} needs about {}, and there is room for {}. Choose another disk{}.", file.path(),
              formatBytes(bytes), formatBytes(room),
              compressed ? "" : ", or a name that ends in .zst");
}

void writeSnapshot(const Target& target, NewFile& file) {
  Progress::begin("writing the snapshot");
  const Image& image = target.image.value();
  const RangeSet filePages = neededFilePages(target);
  requireRoomForSnapshot(file, image.written().bytes() + filePages.bytes());
  std::vector<StoredSegment> segments;
  for (const Region& region : target.regions) planSegments(region, image, filePages, segments);

  const std::string own =
      encodeSnapshotNote(target, {{filePages.begin(), filePages.end()}, image.gaps()});
  const std::string notes =
      writeCoreNotes(target) + elfNote(kSnapshotNoteOwner, kSnapshotNoteType, asBytes(own));
  const std::string head =
      target.arch->wordBytes == 8
          ? layOut<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>(*target.arch, notes, segments)
          : layOut<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>(*target.arch, notes, segments);

  const std::unique_ptr<SnapshotSink> sink = SnapshotSink::open(file);
  sink->write(0, asBytes(head));
  for (const StoredSegment& segment : segments) {
    const Range stored = Range::sized(segment.range.start, segment.storedBytes);
    for (const Extent& extent : image.extentsIn(stored)) {
      sink->write(segment.offset + (extent.range.clippedTo(stored).start - stored.start),
                  extent.bytes(stored));
    }
  }
  sink->finish(segments.back().offset + segments.back().storedBytes);
  file.publish();
}

}  // namespace memwalk
