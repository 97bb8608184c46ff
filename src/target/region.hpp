#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/address.hpp"
#include "base/text.hpp"

namespace memwalk {

// The kernel's account of one mapping, from smaps.
struct RegionUse {
  uint64_t resident = 0;      // with hugetlb pages, which the kernel counts apart
  uint64_t proportional = 0;  // each page divided among those who map it
  uint64_t dirty = 0;
  uint64_t swapped = 0;
  uint64_t anonymous = 0;  // of `resident`
  uint64_t huge = 0;       // of `resident`
  bool accounted = false;  // all of it counts towards the commit limit
  bool unreserved = false;
  bool lostInFork = false;  // MADV_DONTFORK or MADV_WIPEONFORK
  bool hugetlb = false;
  bool userFaults = false;   // registered with userfaultfd
  bool dontDump = false;     // MADV_DONTDUMP
  bool advisedHuge = false;  // MADV_HUGEPAGE

  // Parts of `resident` that older snapshots lack.
  struct Sharing {
    uint64_t privateBytes = 0;  // that no other process maps
    uint64_t copyOnWrite = 0;   // anonymous, and still shared with a parent or child
    uint64_t lazyFree = 0;      // given back with MADV_FREE
  };
  std::optional<Sharing> sharing;
};

// One of the kernel's mappings.
struct Region {
  Range range;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  // A path, a kernel name such as [stack], or nothing. A core has paths only.
  std::string name;
  uint64_t fileOffset = 0;
  uint64_t inode = 0;  // 0 where unknown
  std::optional<RegionUse> use;
  bool hasDeviceFlags = false;  // its VmFlags say `io` or `pf`
  bool locked = false;          // by mlock or mlockall; a plain core does not say

  // A private mapping of /dev/zero is anonymous memory under another name.
  bool isFileBacked() const { return name.starts_with('/') && name != "/dev/zero"; }
  // Private memory that starts out as zeros.
  bool isAnonymous() const { return !isFileBacked() && !shared; }

  // Shared anonymous, System V, POSIX and memfd memory all appear as files.
  bool isSharedMemory() const {
    return name.starts_with("/dev/zero (") || name.starts_with("/SYSV") ||
           name.starts_with("/dev/shm/") || name.starts_with("/memfd:") ||
           name.starts_with("/anon_hugepage") || name.starts_with("[anon_shmem:");
  }

  // Memory from memfd_secret, which no other process can read.
  bool isSecret() const { return path() == "/secretmem"; }

  // Reading a device's memory can have side effects. A dma-buf need not have the flags.
  bool isDevice() const {
    return hasDeviceFlags ||
           (isFileBacked() && !isSharedMemory() && name.starts_with("/dev/") &&
            !name.starts_with("/dev/hugepages/")) ||
           name.starts_with("/sys/") || name.starts_with("anon_inode:") ||
           name.starts_with("/dmabuf:") || path() == "/dmabuf";
  }
  // Regions that are never copied: devices, and the kernel's own pages such as [vvar].
  bool isOffLimits() const { return isDevice() || name.starts_with("[v"); }

  // The vsyscall page lies in the kernel's half of the address space, and the kernel leaves it out
  // of every total.
  bool isVsyscall() const { return range.start.value >> 63 != 0; }
  // musl's loader is its C library, and counts as that.
  bool isOfMusl() const { return baseName(name).starts_with("ld-musl-"); }
  bool isOfLoader() const {
    const std::string_view file = baseName(name);
    return (file.starts_with("ld-") && !isOfMusl()) || file.starts_with("ld.so");
  }
  bool isOfLibpthread() const { return baseName(name).starts_with("libpthread"); }
  bool isOfLibc() const {
    return baseName(name).starts_with("libc.") || baseName(name).starts_with("libc-") ||
           isOfLibpthread() || isOfMusl();
  }

  // The name, less the mark that the kernel adds once the file is unlinked.
  std::string_view path() const {
    constexpr std::string_view kDeleted = " (deleted)";
    return std::string_view(name).substr(
        0, name.size() - (name.ends_with(kDeleted) ? kDeleted.size() : 0));
  }
};

}  // namespace memwalk
