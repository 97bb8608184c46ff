#include "launch/check_requests.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <cstring>
#include <map>
#include <memory>

#include "launch/startup_stack.hpp"
#include "launch/supervisor.hpp"
#include "target/annotations.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

// Their addresses in the file, by their types in the auxiliary vector.
std::map<uint64_t, uint64_t> findLsanHooks(const File& program) {
  static const std::map<std::string_view, uint64_t> kTypes = {
      {"__lsan_default_options", MEMWALK_AT_DEFAULT_OPTIONS},
      {"__lsan_default_suppressions", MEMWALK_AT_DEFAULT_SUPPRESSIONS},
      {"__lsan_is_turned_off", MEMWALK_AT_IS_TURNED_OFF}};
  constexpr std::string_view kPrefix = "__lsan_";
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      elf_begin(program.descriptor(), ELF_C_READ_MMAP, nullptr), elf_end);
  std::map<uint64_t, uint64_t> hooks;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_SYMTAB) continue;
    const Elf_Data* const names = elf_getdata(elf_getscn(elf.get(), header.sh_link), nullptr);
    if (names == nullptr || names->d_buf == nullptr ||
        memmem(names->d_buf, names->d_size, kPrefix.data(), kPrefix.size()) == nullptr)
      continue;
    Elf_Data* const table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      const char* const name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      const auto hook = kTypes.find(name != nullptr ? name : "");
      if (hook != kTypes.end() && symbol.st_shndx != SHN_UNDEF &&
          GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        hooks[hook->second] = symbol.st_value;
    }
  }
  return hooks;
}

}  // namespace

void announceLsanHooks(pid_t process) {
  for (const auto& [type, address] : findLsanHooks(openRegular(procPath(process, "exe")))) {
    if (std::optional<Thread> thread = glanceAtStoppedThread(process))
      StartupStack(std::move(*thread)).addAuxiliaryEntry(type, address);
  }
}

bool isCheckNotice(pid_t process, const siginfo_t& signal) {
  return readNotice(process, signal) == MEMWALK_CHECK_NOTICE;
}

void answerCheckRequest(pid_t thread, Target target, const CheckRequestHandler& handler) {
  const Annotations annotations = readAnnotations(target);
  if (annotations.check == MEMWALK_NO_CHECK) return;
  target.source = Target::Source::Command;
  const CheckAnswer answer = handler(std::move(target));
  const File memory(open(procPath(thread, "mem").c_str(), O_WRONLY | O_CLOEXEC));
  // If this fails, the program finds that it was not checked.
  std::ignore = memory.writeAt(annotations.answer.value, std::as_bytes(std::span(&answer, 1)));
}

}  // namespace memwalk
