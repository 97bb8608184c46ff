#include "target/live/device_files.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.hpp"

namespace memwalk {
namespace {

// True if the name alone settles it: the region is never read anyway, or no driver can have mapped
// it.
bool isSettledByName(const Region& region) {
  const std::string& name = region.name;
  return name.empty() || name == "[heap]" || name.starts_with("[stack") ||
         name.starts_with("[anon:") || name == "/dev/zero" || region.isSharedMemory() ||
         region.isOffLimits();
}

// Whether it is a regular file with blocks on a disk, which no file of sysfs, procfs or debugfs
// has. Only the kernel's caches are asked: the paused process may be the file system's own server.
bool isStoredFile(const Region& region, const File& root) {
  if (!region.isFileBacked()) return false;
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_CACHED};
  const File file(static_cast<int>(
      syscall(SYS_openat2, root.descriptor(), region.name.c_str(), &how, sizeof how)));
  struct statx status {};
  return file &&
         statx(file.descriptor(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
               STATX_TYPE | STATX_INO | STATX_BLOCKS, &status) == 0 &&
         S_ISREG(status.stx_mode) && status.stx_ino == region.inode && status.stx_blocks != 0;
}

}  // namespace

void DeviceFiles::learn(const std::vector<Region>& regions) {
  for (const Region& region : regions) {
    if (region.hasDeviceFlags || !isSettledByName(region))
      isDevice_[region.inode][region.name] |= region.hasDeviceFlags;
  }
}

bool DeviceFiles::mark(std::vector<Region>& regions, const std::string& root) {
  File directory;
  for (Region& region : regions) {
    if (region.name.empty()) continue;
    // This runs during the pause, so the usual case comes first and copies no name.
    if (const auto named = isDevice_.find(region.inode); named != isDevice_.end()) {
      if (const auto known = named->second.find(region.name); known != named->second.end()) {
        region.hasDeviceFlags = known->second;
        continue;
      }
    }
    if (isSettledByName(region)) continue;
    if (!directory) directory = File(open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!isStoredFile(region, directory)) return false;
    isDevice_[region.inode][region.name] = false;
  }
  return true;
}

}  // namespace memwalk
