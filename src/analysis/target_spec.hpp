#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "target/service/members.hpp"

namespace memwalk {

struct ProcessSpec {
  pid_t pid;
};
struct CoreSpec {
  std::string path;
};
struct SavedReportSpec {
  std::string path;
};
struct CommandSpec {
  std::vector<std::string> arguments;
};
// Several processes, which are found anew each time that they are looked at.
struct ServiceSpec {
  std::vector<MemberSelector> selectors;
  std::string words;  // that named it, quoted for a shell

  // Null unless it is one cgroup.
  const CgroupPath* cgroup() const {
    return selectors.size() == 1 ? std::get_if<CgroupPath>(selectors.data()) : nullptr;
  }
};

using TargetSpec = std::variant<ProcessSpec, CoreSpec, SavedReportSpec, CommandSpec, ServiceSpec>;

inline bool isRunning(const TargetSpec& spec) {
  return std::holds_alternative<ProcessSpec>(spec) || std::holds_alternative<ServiceSpec>(spec);
}

// A word is a pid if it is all digits, else a file if there is one, else a process's name, else a
// container's id. `pid:`, `name:` and a slash force the choice. A name that several processes have
// is a service, as is a word with one of the prefixes for those. Throws Error.
TargetSpec resolveTarget(const std::string& word);
// All the processes that any of `words` names. Throws Error.
ServiceSpec resolveService(const std::vector<std::string>& words);

inline constexpr std::array kServicePrefixes = {"tree:", "cgroup:", "unit:", "container:"};
bool hasServicePrefix(std::string_view word);
// Whether the word is meant for one or more processes, though they may have gone.
bool namesProcesses(const std::string& word);

// The reverse, ready for a shell.
std::string wordsFor(const TargetSpec& spec);

bool isSavedReport(const std::string& path);

}  // namespace memwalk
