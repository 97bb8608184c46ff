#include "target/module_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "base/error.hpp"
#include "base/page_size.hpp"
#include "base/text.hpp"
#include "target/elf_view.hpp"

namespace memwalk {
namespace {

// The kernel's own files pass for regular, yet reading /proc/kmsg blocks, and empties the log.
bool isOfKernel(const File& handle) {
  constexpr std::array<uint64_t, 4> kKinds = {PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC,
                                              TRACEFS_MAGIC};
  struct statfs system {};
  return fstatfs(handle.descriptor(), &system) != 0 ||
         std::ranges::count(kKinds, system.f_type) != 0;
}

// An O_PATH descriptor has opened nothing yet, so it is safe to look at first.
File reopenIfRegular(const File& handle) {
  struct stat status {};
  if (!handle || fstat(handle.descriptor(), &status) != 0 || !S_ISREG(status.st_mode) ||
      isOfKernel(handle))
    return {};
  // Without O_NONBLOCK, the file's owner could keep memwalk waiting by holding a lease.
  return File(open(fmt::format("/proc/self/fd/{}", handle.descriptor()).c_str(),
                   O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

// For kernels before 5.6. The kernel records paths with their links resolved, so none is followed.
File walkWithoutLinks(File directory, std::string_view path) {
  while (directory && !path.empty()) {
    const std::string name(takeUntil(path, '/'));
    if (name == "..") return {};
    if (name.empty()) continue;
    directory = File(openat(directory.descriptor(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  return directory;
}

}  // namespace

std::vector<FileRegions> groupByFile(const std::vector<Region>& regions) {
  std::vector<FileRegions> groups;
  std::map<std::string_view, size_t> latest;
  for (const Region& region : regions) {
    if (!region.isFileBacked() || region.shared || region.isOffLimits()) continue;
    const auto known = latest.find(region.name);
    const FileRegions* group = known == latest.end() ? nullptr : &groups[known->second];
    // A small module maps its first page more than once, side by side.
    if (group != nullptr &&
        (region.fileOffset != 0 ||
         (group->front()->fileOffset == 0 && group->back()->range.end == region.range.start))) {
      groups[known->second].push_back(&region);
    } else {
      latest[region.name] = groups.size();
      groups.push_back({&region});
    }
  }
  // Older gcore keeps only a module's data. Anything else without its start is part of a plain
  // file.
  std::erase_if(groups, [](const FileRegions& group) {
    return group.front()->fileOffset != 0 && std::ranges::none_of(group, &Region::writable);
  });
  return groups;
}

File openInRoot(const std::string& root, std::string_view path) {
  File directory(open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return {};
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  File handle(static_cast<int>(
      syscall(SYS_openat2, directory.descriptor(), std::string(path).c_str(), &how, sizeof how)));
  if (!handle && (errno == ENOSYS || errno == EPERM)) {
    handle = walkWithoutLinks(std::move(directory), path);
  }
  return reopenIfRegular(handle);
}

File openRegular(const std::string& path) {
  return reopenIfRegular(File(open(path.c_str(), O_PATH | O_CLOEXEC)));
}

bool isSameBuild(Bytes dumped, const File& file) {
  std::array<std::byte, kElfHeadBytes> buffer{};
  file.readAt(0, buffer);
  const std::optional<ElfView> expected = ElfView::parse(dumped);
  const std::optional<ElfView> actual = ElfView::parse(buffer);
  if (!expected || !actual) return false;
  if (expected->buildId().empty()) return asText(dumped) == asText(buffer);
  return asText(expected->buildId()) == asText(actual->buildId());
}

void addFilePages(const File& file, const FileRegions& regions, Image::Parts& image) {
  uint64_t needed = 0;
  for (const Region* region : regions) {
    needed = std::max(needed, region->fileOffset + region->range.size());
  }
  Mapping mapping =
      Mapping::readOnly(file, std::min(needed, roundUp(file.size(), hostPageBytes())));
  for (const Region* region : regions) {
    const Bytes bytes = slice(mapping.bytes(), region->fileOffset, region->range.size());
    image.extents.push_back({Range::sized(region->range.start, bytes.size()), bytes.data(), true});
  }
  image.storage.push_back(std::move(mapping));
}

}  // namespace memwalk
