#include "target/live/access.hpp"

#include <linux/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

// Our id must be the target's real, effective and saved one.
bool hasOnlyId(std::string_view ids, unsigned ours) {
  return ids.starts_with(fmt::format("{0}\t{0}\t{0}\t", ours));
}

}  // namespace

AccessFacts AccessFacts::gather(pid_t pid) {
  AccessFacts facts{.pid = pid};
  for (const pid_t thread : numberedEntries(procPath(pid, "task"))) {
    facts.tracer = static_cast<pid_t>(ProcFields::statusOf(thread).number("TracerPid").value_or(0));
    const auto tracerProcess = ProcFields::statusOf(facts.tracer).number("Tgid");
    if (tracerProcess == static_cast<uint64_t>(getpid())) facts.tracer = 0;
    if (facts.tracer != 0) break;
  }
  facts.tracerName = programName(facts.tracer);

  const ProcFields status = ProcFields::statusOf(pid);
  facts.owner = static_cast<uid_t>(status.number("Uid").value_or(0));
  facts.sameCredentials =
      hasOnlyId(status.text("Uid"), getuid()) && hasOnlyId(status.text("Gid"), getgid());
  // The files of a process that is not dumpable belong to root.
  struct stat memory {};
  facts.dumpable = stat(procPath(pid, "mem").c_str(), &memory) != 0 || memory.st_uid == facts.owner;

  facts.mayTraceAnything = ProcFields::statusOf(getpid()).hasCapability(CAP_SYS_PTRACE);
  const std::string scope = readFile("/proc/sys/kernel/yama/ptrace_scope").value_or("");
  facts.yamaScope = static_cast<unsigned>(parseNumber(trimmed(scope)).value_or(0));
  return facts;
}

std::string explainDenial(const AccessFacts& facts) {
  if (facts.tracer != 0) {
    return fmt::format(
        "pid {} is already traced by {} (pid {}). Detach that, or have it write a "
        "core file.",
        facts.pid, facts.tracerName, facts.tracer);
  }
  if (facts.yamaScope >= 3) {
    return "Yama forbids all tracing on this machine (kernel.yama.ptrace_scope = 3). Inspect a "
           "core file instead.";
  }
  if (!facts.mayTraceAnything) {
    if (!facts.sameCredentials) {
      return fmt::format(
          "pid {} runs as another user or group (uid {}). Run memwalk as that user, "
          "or with sudo.",
          facts.pid, facts.owner);
    }
    if (!facts.dumpable) {
      return fmt::format(
          "pid {} is not dumpable: it changed its user, or asked for that with "
          "prctl. Run memwalk with sudo.",
          facts.pid);
    }
    if (facts.yamaScope > 0) {
      return fmt::format(
          "Yama does not let you attach to pid {} (kernel.yama.ptrace_scope = {}). "
          "Run memwalk with sudo{}.",
          facts.pid, facts.yamaScope,
          facts.yamaScope == 1 ? ", or start the program with `-- COMMAND`" : "");
    }
  }
  return fmt::format(
      "the kernel does not let memwalk attach to pid {}. It needs CAP_SYS_PTRACE "
      "(sudo; docker --cap-add SYS_PTRACE), and no seccomp, SELinux or AppArmor "
      "rule against ptrace.",
      facts.pid);
}

void failAccess(pid_t pid, int error) {
  if (error == ENOENT || error == ESRCH || !livingThread(pid)) failExited(pid);
  if (error == EPERM || error == EACCES) throw Error("{}", explainDenial(AccessFacts::gather(pid)));
  throw Error("cannot read pid {}: {}.", pid, errnoText(error));
}

void failExited(pid_t pid) { throw ProcessExited("pid {} exited while it was being read.", pid); }

}  // namespace memwalk
