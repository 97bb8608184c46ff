#include "target/live/outline.hpp"

#include "base/file.hpp"
#include "target/live/access.hpp"
#include "target/live/cgroup.hpp"
#include "target/live/mapped_files.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/read_kernel_pointers.hpp"
#include "target/live/read_limits.hpp"

namespace memwalk {
namespace {

std::vector<Region> readRegionList(pid_t task, std::string_view file, pid_t process) {
  const std::optional<std::string> maps = readFile(procPath(task, file));
  if (!maps) failAccess(process, errno);
  std::vector<Region> regions = parseMaps(*maps);
  if (regions.empty()) failExited(process);
  return regions;
}

void readRegions(pid_t task, Detail detail, Target& target) {
  if (detail == Detail::Maps) {
    target.regions = readRegionList(task, "maps", target.pid);
    if (target.deviceFiles.mark(target.regions, procPath(task, "root"))) return;
  }
  target.regions = readRegionList(task, "smaps", target.pid);
  target.deviceFiles.learn(target.regions);
  if (detail == Detail::Smaps) return;
  for (Region& region : target.regions) region.use.reset();
}

}  // namespace

void describeProcess(pid_t task, Detail detail, Target& target) {
  readRegions(task, detail, target);
  target.program = programName(target.pid);
  const bool fitsIn32Bits = target.regions.back().range.end.value <= 4 * kGiB;
  target.arch =
      target.threads.empty() ? &nativeArch(fitsIn32Bits ? 4 : 8) : &target.threads.front().arch();
  target.readAuxiliaryVector(asBytes(readFile(procPath(task, "auxv")).value_or("")));
  // A command will have ended by the time that it is analysed. It began in our root.
  if (target.source == Target::Source::Process) target.root = procPath(task, "root");
  target.openFile = [task](const Region& region) { return openMappedFile(task, region); };
}

void describeStoppedProcess(pid_t task, Detail detail, Target& target) {
  dropKernelWorkers(target.threads);
  describeProcess(task, detail, target);
  target.kernelPointers = readKernelPointers(task, EventDescriptors::find(task));
}

Target outlineProcess(pid_t pid, Detail detail) {
  Target target{.source = Target::Source::Process, .pid = pid};
  describeProcess(requireLivingThread(pid), detail, target);
  return target;
}

void addLimits(pid_t task, Target& target) {
  target.cgroup = tightestCgroupOf(task);
  target.limits = readLimits(task, target);
}

pid_t requireLivingThread(pid_t pid) {
  const std::optional<pid_t> task = livingThread(pid);
  if (!task) failExited(pid);
  return *task;
}

}  // namespace memwalk
