#include "debuginfo/debug_files.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "debuginfo/zstd_sections.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kDebugFolder = "/usr/lib/debug/";

bool hasBuildIdOf(const File& file, Dwfl_Module* module) {
  const unsigned char* wanted = nullptr;
  GElf_Addr address = 0;
  const int wantedBytes = dwfl_module_build_id(module, &wanted, &address);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(
      elf_begin(file.descriptor(), ELF_C_READ_MMAP, nullptr), elf_end);
  const void* own = nullptr;
  return elf && wantedBytes > 0 && dwelf_elf_gnu_build_id(elf.get(), &own) == wantedBytes &&
         std::memcmp(own, wanted, wantedBytes) == 0;
}

}  // namespace

int DebugFileSearch::handOver(File file) {
  file = withZstdSectionsUnpacked(std::move(file));
  const std::string path =
      readLink(fmt::format("/proc/self/fd/{}", file.descriptor())).value_or("");
  folders.push_back(path.substr(0, path.rfind('/') + 1));
  return fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
}

int findDebugFile(Dwfl_Module* module, void** search, const char* name, Dwarf_Addr base,
                  const char* /*path*/, const char* link, GElf_Word /*checksum*/, char** found) {
  DebugFileSearch& self = *static_cast<DebugFileSearch*>(*search);
  const std::string_view path = name;
  const std::string_view folder = path.substr(0, path.rfind('/'));
  if (link != nullptr) {
    for (const std::string& candidate :
         {fmt::format("{}/{}", folder, link), fmt::format("{}/.debug/{}", folder, link),
          fmt::format("{}{}/{}", kDebugFolder, folder, link)}) {
      File file = candidate == path ? File() : openInRoot(self.root, candidate);
      if (file && hasBuildIdOf(file, module)) return self.handOver(std::move(file));
    }
  }
  // The standard search loads debuginfod's client, which takes longer than a small report does.
  const auto find = std::getenv("DEBUGINFOD_URLS") != nullptr ? dwfl_standard_find_debuginfo
                                                              : dwfl_build_id_find_debuginfo;
  File file(find(module, search, name, base, nullptr, nullptr, 0, found));
  return file ? self.handOver(std::move(file)) : -1;
}

// libdw opens the shared file by its name when it first needs it, unless its build id led to it.
Dwarf* safeDwarfOf(Dwfl_Module* module, Dwarf_Addr& bias) {
  Dwarf* const dwarf = dwfl_module_getdwarf(module, &bias);
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t idBytes = dwarf == nullptr ? 0 : dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
  if (idBytes <= 0) return dwarf;
  const std::string_view shared = name;
  const bool isOurs = shared.starts_with(kDebugFolder) && shared.find("..") == shared.npos;
  return isOurs || findFileByBuildId(
                       {static_cast<const std::byte*>(id), static_cast<size_t>(idBytes)})
             ? dwarf
             : nullptr;
}

File findFileByBuildId(Bytes buildId) {
  static constexpr Dwfl_Callbacks kByBuildId = {.find_elf = dwfl_build_id_find_elf,
                                                .find_debuginfo = dwfl_build_id_find_debuginfo};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&kByBuildId), dwfl_end);
  Dwfl_Module* const module = dwfl_report_module(session.get(), "", 0, 1);
  const auto* const bits = reinterpret_cast<const unsigned char*>(buildId.data());
  if (buildId.empty() || dwfl_module_report_build_id(module, bits, buildId.size(), 0) != 0)
    return {};
  void* owner = nullptr;
  char* path = nullptr;
  File file(dwfl_standard_find_debuginfo(module, &owner, "", 0, nullptr, nullptr, 0, &path));
  std::free(path);
  return file;
}

}  // namespace memwalk
