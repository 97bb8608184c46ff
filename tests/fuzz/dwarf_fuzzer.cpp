// A real process whose debug information is damaged. The input chooses a program and a question,
// and then has the Patches to make to the DWARF in that program's file.
#include <gelf.h>

#include <filesystem>

#include "answers.hpp"
#include "files.hpp"
#include "fuzzers.hpp"
#include "heap_questions.hpp"
#include "target/core/core_file.hpp"

namespace memwalk::fuzz {
namespace {

struct DwarfPatch {
  uint32_t place;
  uint8_t section;
  uint8_t action;
  uint16_t operand;
};

class DescribedProgram {
 public:
  explicit DescribedProgram(const std::filesystem::path& snapshot)
      : target_(std::make_shared<Target>(openCore(snapshot, {}))),
        original_(readFile(std::filesystem::path(snapshot).replace_extension()).value()) {
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(original_.data(), original_.size()),
                                                  elf_end);
    size_t names = 0;
    elf_getshdrstrndx(elf.get(), &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
      GElf_Shdr header{};
      gelf_getshdr(section, &header);
      const std::string_view name = elf_strptr(elf.get(), names, header.sh_name);
      // Most patches go where the types are.
      const size_t odds = name == ".debug_info" ? 12 : name.starts_with(".debug_") ? 1 : 0;
      sections_.insert(sections_.end(), odds, Range::sized({header.sh_offset}, header.sh_size));
    }
    MEMWALK_CHECK(!sections_.empty());
  }

  void examine(Bytes patches, size_t question) const {
    std::string bytes = original_;
    for (; patches.size() >= sizeof(DwarfPatch); patches = patches.subspan(sizeof(DwarfPatch)))
      apply(load<DwarfPatch>(patches.data()), bytes);
    const MemoryFile file(asBytes(bytes));
    const std::string main(Program(*target_, *target_->image).mainModule()->path());
    target_->openFile = [&](const Region& region) {
      return File::open(region.path() == main ? file.path() : std::string(region.path()));
    };
    unlessRefused([&] { askOfTypes(std::make_shared<Analysis>(target_), question); });
  }

 private:
  void apply(DwarfPatch patch, std::string& bytes) const {
    const Range section = sections_[patch.section % sections_.size()];
    if (section.size() < 8) return;
    const uint64_t room = section.size() - sizeof(uint32_t);
    char* const start = &bytes[section.start.value];
    char* const at = start + patch.place % room;
    switch (patch.action % 4) {
      case 0: *at = static_cast<char>(patch.operand); break;
      case 1: *at = static_cast<char>(*at ^ 1 << patch.operand % 8); break;
      case 2: *at = static_cast<char>(*at + patch.operand % 16 - 8); break;
      // This can make one type refer to another, or to itself.
      default:
        std::memmove(at, start + (patch.place % room + patch.operand % 256) % room,
                     sizeof(uint32_t));
    }
  }

  std::shared_ptr<Target> target_;
  std::string original_;
  std::vector<Range> sections_;
};

std::vector<DescribedProgram> describedPrograms;

}  // namespace

void loadDescribedPrograms(const std::string& directory) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == ".snapshot") paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  for (const std::filesystem::path& path : paths) describedPrograms.emplace_back(path);
}

void fuzzDwarf(Bytes input) {
  MEMWALK_CHECK(!describedPrograms.empty());
  describedPrograms[field(input, 0, 1) % describedPrograms.size()].examine(slice(input, 2),
                                                                           field(input, 1, 1));
}

}  // namespace memwalk::fuzz
