#include "analysis/target_code.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/error.hpp"
#include "target/live/proc_fs.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

timespec timeBy(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time;
}

// A core does not say when it was taken.
std::optional<jit::Time> momentOf(const Target& target) {
  if (target.source == Target::Source::Core || target.source == Target::Source::Snapshot)
    return std::nullopt;
  const timespec now = timeBy(CLOCK_MONOTONIC);
  return (std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec)).count();
}

// In a container, it knows itself by another number.
pid_t ownPidOf(const Target& target) {
  if (target.source != Target::Source::Process) return target.pid;
  const std::string pids(ProcFields::statusOf(target.pid).text("NSpid"));
  const std::optional<uint64_t> innermost = parseNumber(pids.substr(pids.find_last_of("\t ") + 1));
  return innermost ? static_cast<pid_t>(*innermost) : target.pid;
}

// By the wall clock, rounded down.
std::optional<time_t> startTimeOf(pid_t process) {
  const std::optional<uint64_t> ticks = readStatField(process, StatField::StartTime);
  if (!ticks) return std::nullopt;
  return timeBy(CLOCK_REALTIME).tv_sec - timeBy(CLOCK_BOOTTIME).tv_sec - 1 +
         static_cast<time_t>(*ticks) / sysconf(_SC_CLK_TCK);
}

// Anyone may write to /tmp, and an earlier process with this pid may have left its map there.
bool mayBeWrittenBy(const File& file, pid_t process) {
  struct stat map {};
  struct stat owner {};
  const std::optional<time_t> started = startTimeOf(process);
  return started && fstat(file.descriptor(), &map) == 0 && map.st_mtime >= *started &&
         stat(procPath(process, "").c_str(), &owner) == 0 &&
         (map.st_uid == owner.st_uid || map.st_uid == 0);
}

JitCode findPerfMap(const Target& target) {
  if (!momentOf(target)) return {};
  // A command has ended by now. It had our root and user, and began after us.
  const pid_t process = target.source == Target::Source::Process ? target.pid : getpid();
  const std::string path = fmt::format("/tmp/perf-{}.map", ownPidOf(target));
  const File file = openInRoot(procPath(process, "root"), path);
  if (!file || !mayBeWrittenBy(file, process)) return {};
  try {
    jit::CodeLog log = jit::readCodeLog(file, path);
    const pid_t pid = jit::chooseProcess(log, std::nullopt);
    return {std::move(log), pid, std::nullopt};
  } catch (const Error&) {
    return {};  // nobody asked for it
  }
}

JitCode codeOfAllTimes(const Target& target, pid_t pid, const std::string& logPath) {
  if (logPath.empty()) return findJitCode(target, "");
  jit::CodeLog log = jit::readCodeLog(logPath);
  const pid_t chosen = jit::chooseProcess(log, log.hasTimes() ? std::optional(pid) : std::nullopt);
  return {std::move(log), chosen, std::nullopt};
}

}  // namespace

JitCode findJitCode(const Target& target, const std::string& logPath) {
  if (logPath.empty()) return findPerfMap(target);
  jit::CodeLog log = jit::readCodeLog(logPath);
  const pid_t pid =
      jit::chooseProcess(log, log.hasTimes() ? std::optional(ownPidOf(target)) : std::nullopt);
  return {std::move(log), pid, momentOf(target)};
}

std::shared_ptr<RecordedStacks> nameStacks(Recording recording, const Target& target,
                                           const std::string& jitLog) {
  JitCode code = codeOfAllTimes(target, static_cast<pid_t>(recording.header().pid), jitLog);
  return std::make_shared<RecordedStacks>(std::move(recording), target, std::move(code));
}

}  // namespace memwalk
