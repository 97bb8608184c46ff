#include "target/service/members.hpp"

#include <unistd.h>

#include <map>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/find_process.hpp"
#include "target/live/proc_fs.hpp"
#include "target/service/cgroup_tree.hpp"

namespace memwalk {
namespace {

// Once a process's first thread has exited, only the others show its memory.
ProcFields statusWithMemory(pid_t pid) {
  ProcFields status = ProcFields::statusOf(pid);
  return status.number("VmRSS") ? status : ProcFields::statusOf(livingThread(pid).value_or(pid));
}

class MemberSearch {
 public:
  void operator()(const ProcessIdentity& process) {
    if (process.isRunning()) {
      pids_.insert(process.pid);
    } else {
      members_.exited.push_back(process.pid);
    }
  }

  // /proc/PID/task/TID/children needs a kernel option, and may skip a child while another exits.
  void operator()(const ProcessTree& tree) {
    if (!tree.root.isRunning()) return;
    std::map<pid_t, std::vector<pid_t>> children;
    for (const pid_t pid : numberedEntries("/proc"))
      children[static_cast<pid_t>(readStatField(pid, StatField::Parent).value_or(0))].push_back(
          pid);
    std::vector<pid_t> family = {tree.root.pid};
    for (size_t next = 0; next < family.size(); ++next) {
      if (const auto found = children.extract(family[next]))
        family.insert(family.end(), found.mapped().begin(), found.mapped().end());
    }
    pids_.insert(family.begin(), family.end());
  }

  void operator()(const ProcessName& process) {
    for (const pid_t pid : findProcessesByName(process.name)) pids_.insert(pid);
  }

  void operator()(const CgroupPath& group) {
    for (const pid_t pid : listCgroupProcesses(group)) {
      if (pid == 0) {
        ++members_.hidden;
      } else {
        pids_.insert(pid);
      }
    }
  }

  Members finish() && {
    pids_.erase(getpid());
    for (const pid_t pid : pids_) {
      const ProcFields status = statusWithMemory(pid);
      if (const std::optional<uint64_t> resident = status.number("VmRSS")) {
        members_.running.push_back({pid, static_cast<pid_t>(status.number("PPid").value_or(0)),
                                    programName(pid), *resident});
      }
    }
    std::ranges::stable_sort(members_.running, std::greater(), &Member::residentBytes);
    return std::move(members_);
  }

 private:
  std::set<pid_t> pids_;
  Members members_;
};

}  // namespace

ProcessIdentity ProcessIdentity::of(pid_t pid) {
  return {pid, readStatField(pid, StatField::StartTime)};
}

bool ProcessIdentity::isRunning() const {
  return startTime && of(pid).startTime == startTime && livingThread(pid);
}

Members findMembers(const std::vector<MemberSelector>& selectors) {
  MemberSearch search;
  for (const MemberSelector& selector : selectors) std::visit(search, selector);
  return std::move(search).finish();
}

bool hasMemory(pid_t pid) { return statusWithMemory(pid).number("VmRSS").has_value(); }

}  // namespace memwalk
