#include "target/live/accounts/read_kernel_memory.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/saturating.hpp"
#include "target/live/calls/descriptor.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

// Of a link such as "pipe:[4121]".
std::optional<uint64_t> inodeAfter(std::string_view prefix, std::string_view link) {
  if (!link.starts_with(prefix)) return std::nullopt;
  link.remove_prefix(prefix.size());
  return parseNumber(takeUntil(link, ']'));
}

// Each as "major:minor".
std::set<std::string> findTmpfsDevices(pid_t task) {
  const std::string mounts = readFile(procPath(task, "mountinfo")).value_or("");
  std::set<std::string> devices;
  for (std::string_view rest = mounts; !rest.empty();) {
    std::string_view line = takeUntil(rest, '\n');
    for (int skipped = 0; skipped < 2; ++skipped) takeUntil(line, ' ');
    if (line.find(" - tmpfs ") != std::string_view::npos) devices.emplace(takeUntil(line, ' '));
  }
  return devices;
}

class DescriptorSurvey {
 public:
  DescriptorSurvey(pid_t task, KernelMemory& result) : task_(task), result_(result) {}

  void add(int descriptor) {
    const std::string path = procPath(task_, fmt::format("fd/{}", descriptor));
    const std::string link = readLink(path).value_or("");
    if (const auto socket = inodeAfter("socket:[", link); socket && seen_.insert(link).second)
      sockets_.push_back({descriptor, *socket});
    if (const auto pipe = inodeAfter("pipe:[", link); pipe && seen_.insert(link).second)
      addPipe(descriptor, *pipe);
    if (link.ends_with(" (deleted)")) addFile(path, link);
  }

  std::span<const OpenSocket> sockets() const { return sockets_; }

 private:
  // Opening the pipe anew would give it one more reader, which the process could notice.
  void addPipe(int descriptor, uint64_t inode) {
    int bytes = 0;
    if (ioctl(duplicateFrom(task_, descriptor).descriptor(), FIONREAD, &bytes) == 0 && bytes > 0)
      result_.queues.push_back(
          {KernelMemory::Queue::Kind::Pipe, inode, static_cast<uint64_t>(bytes)});
  }

  void addFile(const std::string& path, const std::string& name) {
    struct statx status {};
    // The file may be on a server that does not answer.
    if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_INO | STATX_BLOCKS | STATX_NLINK,
              &status) != 0 ||
        status.stx_blocks == 0 || status.stx_nlink != 0)
      return;
    const std::string device = fmt::format("{}:{}", status.stx_dev_major, status.stx_dev_minor);
    if (!name.starts_with("/memfd:")) {
      if (!tmpfsDevices_) tmpfsDevices_ = findTmpfsDevices(task_);
      if (!tmpfsDevices_->contains(device)) return;
    }
    constexpr uint64_t kBlockBytes = 512;
    if (seen_.insert(fmt::format("{} {}", device, status.stx_ino)).second) {
      result_.files.push_back({name, makedev(status.stx_dev_major, status.stx_dev_minor),
                               status.stx_ino, status.stx_blocks * kBlockBytes});
    }
  }

  pid_t task_;
  KernelMemory& result_;
  std::set<std::string> seen_;
  std::vector<OpenSocket> sockets_;
  std::optional<std::set<std::string>> tmpfsDevices_;
};

void markMappedParts(const std::vector<Region>& regions, std::vector<KernelMemory::File>& files) {
  std::map<uint64_t, uint64_t> byInode;
  for (const Region& region : regions) {
    if (region.use && region.path() != region.name)
      byInode[region.inode] += minus(region.use->resident, region.use->anonymous);
  }
  for (KernelMemory::File& file : files)
    file.mappedBytes = std::min(file.bytes, byInode[file.inode]);
}

}  // namespace

KernelMemory readKernelMemory(pid_t task, const std::vector<Region>& regions,
                              SocketTables& tables) {
  KernelMemory memory{.pageTables = ProcFields::statusOf(task).number("VmPTE").value_or(0)};
  DescriptorSurvey survey(task, memory);
  for (const int descriptor : numberedEntries(procPath(task, "fd"))) survey.add(descriptor);
  std::ranges::copy(tables.queuesOf(task, survey.sockets()), std::back_inserter(memory.queues));
  markMappedParts(regions, memory.files);
  return memory;
}

}  // namespace memwalk
