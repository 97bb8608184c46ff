#include "launch/preloadable.hpp"

#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "target/elf_view.hpp"

namespace memwalk {
namespace {

// The loader then ignores LD_PRELOAD.
bool gainsPrivilege(const File& program) {
  struct stat status {};
  if (fstat(program.descriptor(), &status) != 0) return false;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && fgetxattr(program.descriptor(), "security.capability", nullptr, 0) > 0);
}

bool exportsMalloc(const File& program) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      elf_begin(program.descriptor(), ELF_C_READ_MMAP, nullptr), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* const table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      const char* const name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      if (symbol.st_shndx != SHN_UNDEF && name != nullptr && std::string_view(name) == "malloc")
        return true;
    }
  }
  return false;
}

}  // namespace

bool namesSanitizer(std::string_view text) {
  constexpr std::array kMarks = {"libasan.", "libtsan.", "liblsan.", "libclang_rt.",
                                 "__sanitizer_"};
  return std::any_of(kMarks.begin(), kMarks.end(),
                     [&](const char* mark) { return text.find(mark) != std::string_view::npos; });
}

// The first segment has the loader's name, and those of the libraries and symbols.
std::optional<std::string> whyNoPreload(const File& program) {
  std::vector<std::byte> head(kElfHeadBytes);
  program.readAt(0, head);
  const std::optional<ElfView> elf = ElfView::parse(head);
  if (!elf) return "cannot be read as an ELF program";
  const auto textOf = [&](uint32_t type) {
    const auto segment = std::find_if(elf->segments.begin(), elf->segments.end(),
                                      [&](const auto& each) { return each.type == type; });
    std::string text(segment == elf->segments.end() ? 0 : std::min(segment->fileBytes, kMiB / 2),
                     '\0');
    if (!text.empty()) program.readAt(segment->fileOffset, std::as_writable_bytes(std::span(text)));
    return text;
  };
  const std::string loader = textOf(PT_INTERP);
  if (loader.empty()) return "is statically linked";
  if (loader.find("/ld-linux") == std::string::npos) return "does not use glibc";
  if (namesSanitizer(textOf(PT_LOAD))) return "is built with a sanitizer";
  return std::nullopt;
}

std::optional<std::string> whyNoRecording(const File& program) {
  if (gainsPrivilege(program)) return "is set-uid, set-gid or has capabilities";
  if (std::optional<std::string> reason = whyNoPreload(program)) return reason;
  if (exportsMalloc(program)) return "has its own malloc built in";
  return std::nullopt;
}

}  // namespace memwalk
