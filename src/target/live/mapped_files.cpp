#include "target/live/mapped_files.hpp"

#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "target/elf_view.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"
#include "target/module_files.hpp"

namespace memwalk {

namespace {

// Every 64-bit process has the same vDSO, so memwalk's own is used. Of a 32-bit one, only the
// resident pages are read.
void addVdso(pid_t task, const Region& region, Image::Parts& image) {
  const Address ours{getauxval(AT_SYSINFO_EHDR)};
  const bool isLikeOurs = region.range.start.value > 4 * kGiB && ours;
  const std::span<std::byte> copy =
      image.storage.emplace_back(Mapping::zeroed(region.range.size())).bytes();
  if (isLikeOurs) {
    File::open("/proc/self/mem").readAt(ours.value, copy);
  } else if (!isDead(taskState(task))) {
    ProcessMemory(task, 4).read(region.range.start, copy);
  }
  image.extents.push_back({region.range, copy.data(), true});
}

}  // namespace

// map_files has the very file, even if it was deleted or replaced, but needs privilege.
File openMappedFile(pid_t task, const Region& region) {
  const std::string link =
      fmt::format("map_files/{:x}-{:x}", region.range.start.value, region.range.end.value);
  const auto ifSame = [&](File file) {
    struct stat status {};
    const bool same =
        file && fstat(file.descriptor(), &status) == 0 && status.st_ino == region.inode;
    return same ? std::move(file) : File();
  };
  if (File file = openRegular(procPath(task, link))) return file;
  if (File file = ifSame(openInRoot(procPath(task, "root"), region.name))) return file;
  // The paths of a process in a chroot are shown from our root, not from its own.
  if (readLink(procPath(task, "ns/mnt")) == readLink("/proc/self/ns/mnt")) {
    if (File file = ifSame(openInRoot("/", region.name))) return file;
  }
  return ifSame(openRegular(procPath(task, "exe")));
}

void addModuleFiles(pid_t task, const std::vector<Region>& regions, Image::Parts& image) {
  for (const Region& region : regions) {
    if (region.name == "[vdso]") addVdso(task, region, image);
  }
  for (const FileRegions& module : groupByFile(regions)) {
    if (std::none_of(module.begin(), module.end(), std::mem_fn(&Region::executable))) continue;
    const File file = openMappedFile(task, *module.front());
    std::array<std::byte, 4> magic{};
    if (file && file.readAt(0, magic) > 0 && ElfView::hasMagic(magic)) {
      addFilePages(file, module, image);
    }
  }
}

}  // namespace memwalk
