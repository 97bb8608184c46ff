#include "debuginfo/zstd_sections.hpp"

#include <gelf.h>
#include <sys/mman.h>
#include <zstd.h>

#include <memory>

#include "base/mapping.hpp"

namespace memwalk {
namespace {

constexpr GElf_Word kZstdCompression = 2;

struct PackedSection {
  uint64_t header;  // its offset in the file
  uint64_t flags;
  Bytes packed;
  uint64_t bytes;
};

std::vector<PackedSection> findPackedSections(Elf* elf) {
  constexpr uint64_t kBestRatio = 100;  // real DWARF shrinks to a fifth or so
  std::vector<PackedSection> sections;
  GElf_Ehdr file{};
  size_t fileBytes = 0;
  const char* const start = elf_rawfile(elf, &fileBytes);
  if (gelf_getehdr(elf, &file) == nullptr || start == nullptr) return sections;
  const size_t prefix = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
  const size_t headerBytes = gelf_fsize(elf, ELF_T_SHDR, 1, EV_CURRENT);
  uint64_t room = kBestRatio * fileBytes;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    GElf_Chdr compression{};
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_COMPRESSED) == 0 ||
        gelf_getchdr(section, &compression) == nullptr || compression.ch_type != kZstdCompression ||
        compression.ch_size > room)
      continue;
    room -= compression.ch_size;
    const Bytes whole = slice(asBytes({start, fileBytes}), header.sh_offset, header.sh_size);
    sections.push_back({file.e_shoff + elf_ndxscn(section) * headerBytes, header.sh_flags,
                        slice(whole, prefix), compression.ch_size});
  }
  return sections;
}

// Appends the section to `copy`, and points its header there.
template <class Header>
bool appendUnpacked(const PackedSection& section, const File& copy) {
  const Mapping plain = Mapping::zeroed(section.bytes + 1);
  Header header{};
  const auto headerBytes = std::as_writable_bytes(std::span(&header, 1));
  if (ZSTD_decompress(plain.bytes().data(), section.bytes, section.packed.data(),
                      section.packed.size()) != section.bytes ||
      copy.readAt(section.header, headerBytes) != sizeof header)
    return false;
  using Word = decltype(header.sh_size);
  header.sh_flags = static_cast<Word>(section.flags & ~uint64_t{SHF_COMPRESSED});
  header.sh_offset = static_cast<Word>(roundUp(copy.size(), sizeof(uint64_t)));
  header.sh_size = static_cast<Word>(section.bytes);
  return copy.writeAt(header.sh_offset, plain.bytes().first(section.bytes)) &&
         copy.writeAt(section.header, headerBytes);
}

}  // namespace

File withZstdSectionsUnpacked(File file) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      elf_begin(file.descriptor(), ELF_C_READ_MMAP, nullptr), elf_end);
  const std::vector<PackedSection> sections = findPackedSections(elf.get());
  if (sections.empty()) return file;
  File copy(memfd_create("debug file", MFD_CLOEXEC));
  size_t bytes = 0;
  const char* const start = elf_rawfile(elf.get(), &bytes);
  const auto append = gelf_getclass(elf.get()) == ELFCLASS64 ? appendUnpacked<Elf64_Shdr>
                                                             : appendUnpacked<Elf32_Shdr>;
  const bool isWhole =
      copy.writeAt(0, asBytes({start, bytes})) &&
      std::ranges::all_of(sections, [&](const PackedSection& each) { return append(each, copy); });
  return isWhole ? std::move(copy) : std::move(file);
}

}  // namespace memwalk
