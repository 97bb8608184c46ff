#include "target/live/find_process.hpp"

#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

bool isNamed(pid_t pid, std::string_view name) {
  if (programName(pid) == name) return true;
  const Region executable{.name = readLink(procPath(pid, "exe")).value_or("")};
  if (baseName(executable.path()) == name) return true;
  // Reading cmdline touches the process's memory, so ask only those whose short name allows it.
  constexpr size_t kShortNameBytes = 15;
  if (programName(pid) != name.substr(0, kShortNameBytes)) return false;
  const std::string arguments = readFile(procPath(pid, "cmdline")).value_or("");
  return baseName(cString(asBytes(arguments))) == name;
}

}  // namespace

std::vector<pid_t> findProcessesByName(std::string_view name) {
  if (name.empty()) return {};
  std::vector<pid_t> matches;
  for (const pid_t pid : numberedEntries("/proc")) {
    if (pid != getpid() && isNamed(pid, name) && livingThread(pid)) matches.push_back(pid);
  }
  return matches;
}

}  // namespace memwalk
