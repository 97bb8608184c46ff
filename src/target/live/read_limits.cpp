#include "target/live/read_limits.hpp"

#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/page_size.hpp"
#include "base/saturating.hpp"
#include "target/live/cgroup.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

uint64_t wholePages(uint64_t bytes) {
  return bytes == Gauge::kUnlimited ? bytes : roundDown(bytes, hostPageBytes());
}

uint64_t countTasksOf(uint64_t user) {
  uint64_t tasks = 0;
  for (const pid_t pid : numberedEntries("/proc")) {
    const ProcFields status = ProcFields::statusOf(pid);
    if (status.number("Uid") == user) tasks += status.number("Threads").value_or(1);
  }
  return tasks;
}

uint64_t ownCommit() {
  uint64_t bytes = 0;
  for (const Region& region : parseMaps(readFile("/proc/self/smaps").value_or("")))
    bytes += region.use && region.use->accounted ? region.range.size() : 0;
  return bytes;
}

}  // namespace

std::array<uint64_t, 2> rlimitOf(std::string_view table, std::string_view name) {
  std::array<uint64_t, 2> values = {Gauge::kUnlimited, Gauge::kUnlimited};
  const size_t start = table.find(name);
  if (start == std::string_view::npos) return values;
  table.remove_prefix(start + name.size());
  for (uint64_t& value : values) {
    table = trimmed(table);
    value = parseNumber(takeUntil(table, ' ')).value_or(Gauge::kUnlimited);
  }
  return values;
}

void readMachineLimits(const std::string& proc, bool isAdministrator, Limits& limits) {
  const auto setting = [&](const char* name) { return readNumber(proc + "/sys/" + name); };
  const ProcFields memory = ProcFields::read(proc + "/meminfo");
  const auto bytes = [&](const char* name) { return memory.number(name).value_or(0); };
  if (!memory.empty()) {
    limits.ram.max = bytes("MemTotal") + bytes("SwapTotal");
    limits.ram.used = minus(limits.ram.max, bytes("MemAvailable") + bytes("SwapFree"));
    limits.swap = {bytes("SwapTotal"), minus(bytes("SwapTotal"), bytes("SwapFree"))};
  }
  limits.mappings.max = setting("vm/max_map_count").value_or(Gauge::kUnlimited);
  const std::string load = readFile(proc + "/loadavg").value_or("");
  std::string_view tasks = std::string_view(load).substr(load.find('/') + 1);
  limits.machineTasks = {setting("kernel/threads-max").value_or(Gauge::kUnlimited),
                         parseNumber(takeUntil(tasks, ' ')).value_or(0)};

  limits.overcommit = static_cast<Limits::Overcommit>(setting("vm/overcommit_memory").value_or(0));
  limits.commit.used = bytes("Committed_AS");
  if (limits.overcommit != Limits::Overcommit::Strict) return;
  // A page more, since here a request that would reach the limit exactly is refused.
  const uint64_t reserves =
      hostPageBytes() +
      (isAdministrator ? 0 : wholePages(setting("vm/admin_reserve_kbytes").value_or(0) * kKiB)) +
      wholePages(std::min(limits.addressSpace.used / 32,
                          setting("vm/user_reserve_kbytes").value_or(0) * kKiB));
  limits.commit.max = minus(bytes("CommitLimit"), reserves);
}

Limits readLimits(pid_t task, const Target& target) {
  const ProcFields status = ProcFields::statusOf(task);
  const std::string table = readFile(procPath(task, "limits")).value_or("");
  // Inside a user namespace, capabilities lift none of these.
  const bool hasOwnUsers =
      readFile(procPath(task, "uid_map")).value_or("4294967295").find("4294967295") ==
      std::string::npos;
  const auto has = [&](int capability) { return !hasOwnUsers && status.hasCapability(capability); };
  const auto gauge = [&](std::string_view name, std::string_view counter) {
    return Gauge{wholePages(rlimitOf(table, name)[0]), status.number(counter).value_or(0)};
  };

  Limits limits{.addressSpace = gauge("Max address space", "VmSize"),
                .data = gauge("Max data size", "VmData"),
                .stack = gauge("Max stack size", "VmStk"),
                .locked = gauge("Max locked memory", "VmLck")};
  // For Valgrind's sake, the kernel holds mmap to the hard limit if the soft one is 0.
  if (const auto [soft, hard] = rlimitOf(table, "Max data size"); soft == 0)
    limits.data.max = wholePages(hard);
  if (has(CAP_IPC_LOCK)) limits.locked.max = Gauge::kUnlimited;
  const uint64_t user = status.number("Uid").value_or(0);
  if (user != 0 && !has(CAP_SYS_RESOURCE) && !has(CAP_SYS_ADMIN))
    limits.userTasks.max = rlimitOf(table, "Max processes")[0];
  limits.userTasks.used = countTasksOf(user);
  if (const std::optional<CgroupPath> group = CgroupPath::of(task, "pids"))
    limits.groupTasks = tightestTaskLimit(*group);
  if (const std::optional<CgroupPath> group = CgroupPath::of(task)) {
    limits.groupHigh = tightestHighLimit(*group);
    limits.groupSwap = tightestSwapLimit(*group);
  }
  limits.mappings.used = target.countMappings();
  readMachineLimits("/proc", has(CAP_SYS_ADMIN), limits);
  // A process that memwalk does not trace makes its next request after memwalk has exited, so
  // memwalk's own commit does not count.
  if (limits.commit.isLimited() && status.number("TracerPid") != static_cast<uint64_t>(getpid()))
    limits.commit.used = minus(limits.commit.used, ownCommit());
  return limits;
}

}  // namespace memwalk
