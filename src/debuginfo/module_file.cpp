#include "debuginfo/module_file.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

namespace memwalk {
namespace {

// The file, as far as it was loaded. Section headers never are.
std::vector<std::byte> rebuildFile(const Module& module, const Memory& memory) {
  constexpr uint64_t kLargestFile = 256 * kMiB;
  std::vector<std::byte> file;
  for (const ElfView::Segment& segment : module.segments) {
    if (segment.type != PT_LOAD || segment.fileOffset > kLargestFile ||
        segment.fileBytes > kLargestFile)
      continue;
    file.resize(std::max(file.size(), segment.fileOffset + segment.fileBytes));
    const bool isWhole = memory.read(
        segment.range.start, std::span(file).subspan(segment.fileOffset, segment.fileBytes));
    // The first has the symbols' hash table, and libdw would search one of zeros for hours.
    if (!isWhole && segment.fileOffset == 0) return {};
  }
  if (file.size() < sizeof(Elf64_Ehdr)) return {};
  const bool isWide = memory.wordBytes() == 8;
  setField(file, isWide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff),
           memory.wordBytes(), 0);
  setField(file, isWide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), 4, 0);
  return file;
}

}  // namespace

File openModuleFile(const Program& program, const Module& module) {
  const Target& target = program.target;
  std::array<std::byte, kElfHeadBytes> header{};
  const bool hasHeader = program.memory.read(module.range().start, header);
  File file = target.openFile ? target.openFile(*module.regions.front()) : File();
  if (file && (hasHeader ? isSameBuild(header, file) : target.source == Target::Source::Process))
    return file;

  const std::vector<std::byte> bytes = rebuildFile(module, program.memory);
  File rebuilt(memfd_create("module", MFD_CLOEXEC));
  const auto size = static_cast<ssize_t>(bytes.size());
  return size != 0 && pwrite(rebuilt.descriptor(), bytes.data(), bytes.size(), 0) == size
             ? std::move(rebuilt)
             : File();
}

}  // namespace memwalk
