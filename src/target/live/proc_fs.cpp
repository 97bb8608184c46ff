#include "target/live/proc_fs.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/range_set.hpp"
#include "base/text.hpp"

namespace memwalk {

namespace {

void readFlags(std::string_view flags, Region& region, RegionUse& use) {
  for (flags = trimmed(flags); !flags.empty();) {
    const std::string_view flag = takeUntil(flags, ' ');
    use.accounted |= flag == "ac";
    use.unreserved |= flag == "nr";
    use.lostInFork |= flag == "dc" || flag == "wf";
    use.hugetlb |= flag == "ht";
    use.userFaults |= flag == "um" || flag == "uw" || flag == "ui";
    use.dontDump |= flag == "dd";
    use.advisedHuge |= flag == "hg";
    region.locked |= flag == "lo";
    region.hasDeviceFlags |= flag == "io" || flag == "pf";
  }
}

void readUseField(std::string_view line, Region& region) {
  RegionUse& use = region.use ? *region.use : region.use.emplace();
  RegionUse::Sharing& sharing =
      use.sharing ? *use.sharing : use.sharing.emplace(RegionUse::Sharing());
  if (line.ends_with(" 0 kB")) return;
  const std::string_view name = takeUntil(line, ':');
  if (name == "VmFlags") {  // the last line
    sharing.copyOnWrite = std::min(sharing.copyOnWrite, use.anonymous);
    return readFlags(line, region, use);
  }
  line = trimmed(line);
  const uint64_t bytes = parseNumber(takeUntil(line, ' ')).value_or(0) * kKiB;
  const bool isHugetlb = name.ends_with("_Hugetlb");
  if (name == "Rss" || isHugetlb) use.resident += bytes;
  if (name == "Pss" || isHugetlb) use.proportional += bytes;
  if (name == "Shared_Dirty" || name == "Private_Dirty") use.dirty += bytes;
  if (name.starts_with("Private_")) sharing.privateBytes += bytes;
  if (name == "Shared_Dirty" || (name == "Shared_Clean" && region.isAnonymous()))
    sharing.copyOnWrite += bytes;
  if (name == "LazyFree") sharing.lazyFree += bytes;
  if (name == "Swap") use.swapped += bytes;
  if (name == "Anonymous") use.anonymous += bytes;
  if (name == "AnonHugePages" || name.ends_with("PmdMapped") || isHugetlb) use.huge += bytes;
}

}  // namespace

std::string procPath(pid_t task, std::string_view name) {
  return fmt::format("/proc/{}/{}", task, name);
}

std::optional<uint64_t> readNumber(const std::string& path) {
  return parseNumber(trimmed(readFile(path).value_or("")));
}

ProcFields ProcFields::read(const std::string& path) {
  return ProcFields(readFile(path).value_or(""));
}

std::string_view ProcFields::text(std::string_view name) const {
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view line = takeUntil(rest, '\n');
    if (line.starts_with(name) && line.find_first_of(": ") == name.size()) {
      return trimmed(line.substr(name.size() + 1));
    }
  }
  return {};
}

std::optional<uint64_t> ProcFields::number(std::string_view name) const {
  const std::string_view value = text(name);
  const auto first = parseNumber(value.substr(0, value.find_first_of(" \t")));
  return first && value.ends_with(" kB") ? *first * kKiB : first;
}

bool ProcFields::hasCapability(int capability) const {
  return (parseNumber(text("CapEff"), 16).value_or(0) >> capability & 1) != 0;
}

// The text of /proc/PID/stat from its third field on.
static std::string statAfterName(pid_t task) {
  const std::string stat = readFile(procPath(task, "stat")).value_or("");
  const size_t nameEnd = stat.rfind(") ");  // the name may hold anything, brackets too
  return nameEnd == std::string::npos ? "" : stat.substr(nameEnd + 2);
}

char taskState(pid_t task) {
  const std::string fields = statAfterName(task);
  return fields.empty() ? 'X' : fields.front();
}

std::optional<uint64_t> readStatField(pid_t task, StatField which) {
  const std::string fields = statAfterName(task);
  std::string_view rest = fields;
  for (int number = 3; number < static_cast<int>(which); ++number) takeUntil(rest, ' ');
  return parseNumber(takeUntil(rest, ' '));
}

std::string programName(pid_t pid) {
  std::string name = readFile(procPath(pid, "comm")).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

pid_t processOf(pid_t task) {
  return static_cast<pid_t>(ProcFields::statusOf(task).number("Tgid").value_or(0));
}

std::optional<pid_t> livingThread(pid_t pid) {
  // A thread that calls exec kills the others, which can end a listing early, and then takes over
  // the first one's id. So list again until the count of threads is 1. The retries are bounded, as
  // that count includes dead threads that a tracer holds.
  constexpr int kMostListings = 50;
  for (int listings = 0; listings < kMostListings; ++listings) {
    if (!isDead(taskState(pid))) return pid;
    for (const pid_t thread : numberedEntries(procPath(pid, "task"))) {
      if (!isDead(taskState(thread))) return thread;
    }
    if (ProcFields::statusOf(pid).number("Threads") <= 1U && isDead(taskState(pid))) break;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return std::nullopt;
}

std::optional<Region> parseRegion(std::string_view line) {
  const auto start = parseNumber(takeUntil(line, '-'), 16);
  const auto end = parseNumber(takeUntil(line, ' '), 16);
  const std::string_view permissions = takeUntil(line, ' ');
  const auto offset = parseNumber(takeUntil(line, ' '), 16);
  takeUntil(line, ' ');  // the device
  const auto inode = parseNumber(takeUntil(line, ' '));
  if (!start || !end || *end <= *start || permissions.size() != 4 || !offset || !inode) {
    return std::nullopt;
  }
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return Region{.range = {{*start}, {*end}},
                .readable = permissions[0] == 'r',
                .writable = permissions[1] == 'w',
                .executable = permissions[2] == 'x',
                .shared = permissions[3] == 's',
                .name = std::string(line),
                .fileOffset = *offset,
                .inode = *inode};
}

std::vector<Region> parseMaps(std::string_view text) {
  std::vector<Region> regions;
  bool kept = false;
  while (!text.empty()) {
    const std::string_view line = takeUntil(text, '\n');
    if (!line.empty() && line.front() >= 'A' && line.front() <= 'Z') {
      if (kept) readUseField(line, regions.back());
      continue;
    }
    std::optional<Region> region = parseRegion(line);
    // A mapping that changes while a running process is read can be listed twice.
    kept = region && (regions.empty() || regions.back().range.end <= region->range.start);
    if (kept) regions.push_back(std::move(*region));
  }
  return regions;
}

void markLockedRegions(pid_t task, std::vector<Region>& regions) {
  if (ProcFields::statusOf(task).number("VmLck").value_or(0) == 0) return;
  const std::vector<Region> flagged = parseMaps(readFile(procPath(task, "smaps")).value_or(""));
  for (Region& region : regions) {
    if (const Region* same = containing(flagged, region.range.start)) region.locked = same->locked;
  }
}

}  // namespace memwalk
