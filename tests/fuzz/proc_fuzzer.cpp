// The text of /proc and of a control group. Form feeds divide the input into files, and each
// one's first line is its name.
#include <fstream>
#include <map>

#include "answers.hpp"
#include "files.hpp"
#include "fuzzers.hpp"
#include "questions/map/map_question.hpp"
#include "questions/overview/overview_question.hpp"
#include "questions/why/why_question.hpp"
#include "target/live/accounts/socket_tables.hpp"
#include "target/live/oom_counters.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/read_limits.hpp"

namespace memwalk::fuzz {
namespace {

using Texts = std::map<std::string_view, std::string_view>;

// Only these are written, so that no input chooses a path.
constexpr std::array kFilesOnDisk = {"loadavg",
                                     "meminfo",
                                     "vmstat",
                                     "sys/kernel/threads-max",
                                     "sys/vm/admin_reserve_kbytes",
                                     "sys/vm/max_map_count",
                                     "sys/vm/overcommit_memory",
                                     "sys/vm/user_reserve_kbytes",
                                     "memory.current",
                                     "memory.events",
                                     "memory.failcnt",
                                     "memory.limit_in_bytes",
                                     "memory.max",
                                     "memory.oom_control",
                                     "memory.peak",
                                     "memory.stat",
                                     "memory.usage_in_bytes",
                                     "pids.current",
                                     "pids.max"};

Texts splitIntoFiles(std::string_view input) {
  Texts texts;
  while (!input.empty()) {
    std::string_view text = takeUntil(input, '\f');
    const std::string_view name = takeUntil(text, '\n');
    texts[name] = text;
  }
  return texts;
}

void writeFiles(const Texts& texts, const std::filesystem::path& directory) {
  for (const char* name : kFilesOnDisk) {
    const std::filesystem::path path = directory / name;
    std::filesystem::remove(path);
    if (!texts.contains(name)) continue;
    std::filesystem::create_directories(path.parent_path());
    MEMWALK_CHECK(std::ofstream(path) << texts.at(name));
  }
}

}  // namespace

void fuzzProc(Bytes input) {
  static const TemporaryDirectory directory;
  Texts texts = splitIntoFiles(asText(input));
  writeFiles(texts, directory.path());

  const std::optional<CgroupPath> found = CgroupPath::find(texts["cgroup"], texts["mountinfo"]);
  if (found) MEMWALK_CHECK(found->selfAndAncestors().back().group.empty());
  const CgroupPath group{directory.path(), "", !found || found->unified};
  findOomKill({}, OomCounters::read(group, directory.path()));

  SocketTables::Table sockets = SocketTables::parseInternetList(texts["net/tcp"], "tcp");
  SocketTables::addUnixMessages(asBytes(texts["sock_diag"]), sockets);
  for (const auto& [inode, row] : sockets)
    MEMWALK_CHECK(row.queue.inode == inode && row.queue.bytes() != 0);

  const ProcFields status{std::string(texts["status"])};
  Limits limits{.addressSpace = {rlimitOf(texts["limits"], "Max address space")[0],
                                 status.number("VmSize").value_or(0)},
                .groupTasks = tightestTaskLimit(group)};
  readMachineLimits(directory.path(), false, limits);

  const Target outline{.program = std::string(status.text("Name")),
                       .arch = &nativeArch(sizeof(uint64_t)),
                       .regions = parseMaps(texts["smaps"]),
                       .cgroup = tightestCgroup(group),
                       .limits = limits};
  for (Address end; const Region& region : outline.regions)
    MEMWALK_CHECK(std::exchange(end, region.range.end) <= region.range.start);
  checkText(answerMapFromOutside(outline));
  checkText(answerOverviewFromOutside(outline, "7"));
  checkText(answerWhy(outline, kGiB));
}

}  // namespace memwalk::fuzz
