#include "target/live/memory_budget.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "base/saturating.hpp"
#include "target/live/cgroup.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

uint64_t leftUnder(__rlimit_resource resource, std::optional<uint64_t> used) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) return UINT64_MAX;
  return minus(limit.rlim_cur, used.value_or(0));
}

}  // namespace

uint64_t memoryHeadroom(pid_t pid) {
  const ProcFields machine = ProcFields::read("/proc/meminfo");
  uint64_t headroom =
      machine.number("MemAvailable").value_or(machine.number("MemFree").value_or(0));
  if (const auto group = tightestCgroupOf(pid)) headroom = std::min(headroom, group->headroom());
  return headroom;
}

uint64_t memoryBudget() {
  const ProcFields status = ProcFields::statusOf(getpid());
  return std::min({memoryHeadroom(getpid()), leftUnder(RLIMIT_DATA, status.number("VmData")),
                   leftUnder(RLIMIT_AS, status.number("VmSize")),
                   leftUnder(RLIMIT_RSS, status.number("VmRSS"))});
}

}  // namespace memwalk
