#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/region.hpp"

namespace memwalk {

std::string procPath(pid_t task, std::string_view name);
// The number in a file that holds nothing else.
std::optional<uint64_t> readNumber(const std::string& path);

// Text of "name: value" or "name value" lines, as in status, meminfo and memory.stat.
class ProcFields {
 public:
  explicit ProcFields(std::string text) : text_(std::move(text)) {}
  // Has no fields if the file cannot be read.
  static ProcFields read(const std::string& path);
  static ProcFields statusOf(pid_t task) { return read(procPath(task, "status")); }

  bool empty() const { return text_.empty(); }
  std::string_view text(std::string_view name) const;
  // The first number of the value. "kB" is turned into bytes.
  std::optional<uint64_t> number(std::string_view name) const;
  // For a status file: whether the task has a capability, such as CAP_SYS_PTRACE, in effect.
  bool hasCapability(int capability) const;

 private:
  std::string text_;
};

// The letter that ps shows, or 'X' if the task is gone.
char taskState(pid_t task);
inline bool isDead(char state) { return state == 'Z' || state == 'X'; }

// Fields of /proc/PID/stat, numbered as in proc(5).
enum class StatField { Parent = 4, Flags = 9, ChildrensMinorFaults = 11, StartTime = 22 };
std::optional<uint64_t> readStatField(pid_t task, StatField which);

// The kernel's name for a process: at most 15 bytes.
std::string programName(pid_t pid);

// The process that `task` is a thread of; 0 if it is gone.
pid_t processOf(pid_t task);

// A thread of `pid` that has not exited: /proc shows no memory for one that has, even the first.
std::optional<pid_t> livingThread(pid_t pid);

// One line of maps, or a header line of smaps.
std::optional<Region> parseRegion(std::string_view line);
// All of maps, or of smaps, which also gives each region its `use`.
std::vector<Region> parseMaps(std::string_view text);

// Sets `locked` in regions that were read from maps. It reads smaps, which is too slow for a pause,
// and only if the process has locked something.
void markLockedRegions(pid_t task, std::vector<Region>& regions);

}  // namespace memwalk
