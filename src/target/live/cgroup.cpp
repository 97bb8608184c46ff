#include "target/live/cgroup.hpp"

#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/saturating.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

bool lists(std::string_view commaList, std::string_view controller) {
  return fmt::format(",{},", commaList).find(fmt::format(",{},", controller)) != std::string::npos;
}

constexpr uint64_t kNoCgroupLimit = uint64_t{1} << 62;  // version 1 shows no limit as a huge number

// A process's group in one hierarchy. Its path begins with /.. if it lies outside our namespace.
struct Membership {
  std::string_view group;
  bool unified;
};

struct CgroupMount {
  std::string_view root;  // a path of the same kind
  std::string_view directory;
};

std::optional<Membership> findMembership(std::string_view text, std::string_view controller) {
  std::optional<Membership> unified;
  while (!text.empty()) {
    std::string_view line = takeUntil(text, '\n');
    takeUntil(line, ':');
    const std::string_view controllers = takeUntil(line, ':');
    if (line == "/") line = "";
    if (lists(controllers, controller)) return Membership{line, false};
    if (controllers.empty()) unified = {line, true};
  }
  return unified;
}

std::vector<CgroupMount> listCgroupMounts(std::string_view mounts, bool unified,
                                          std::string_view controller) {
  std::vector<CgroupMount> found;
  while (!mounts.empty()) {
    std::string_view line = takeUntil(mounts, '\n');
    for (int skipped = 0; skipped < 3; ++skipped) takeUntil(line, ' ');
    const std::string_view root = takeUntil(line, ' ');
    const std::string_view directory = takeUntil(line, ' ');
    const std::string_view options = line.substr(line.rfind(' ') + 1);
    if (line.find(unified ? " - cgroup2 " : " - cgroup ") != std::string_view::npos &&
        (unified || lists(options, controller)))
      found.push_back({root == "/" ? "" : root, directory});
  }
  return found;
}

// Removes each leading /.. from `path`, and returns how many there were.
size_t takeParentSteps(std::string_view& path) {
  size_t steps = 0;
  for (; path == "/.." || path.starts_with("/../"); ++steps) path.remove_prefix(3);
  return steps;
}

std::vector<CgroupPath> groupsAtDepth(const CgroupPath& root, size_t depth) {
  std::vector<CgroupPath> groups = {root};
  for (; depth != 0; --depth) {
    for (const CgroupPath& parent : std::exchange(groups, {}))
      std::ranges::copy(parent.children(), std::back_inserter(groups));
  }
  return groups;
}

// A container may be given the host's tree. The paths then leave out the names of our own group's
// ancestors, so each group at that depth is asked whether it has the task.
std::optional<CgroupPath> searchAboveNamespace(Membership member,
                                               const std::vector<CgroupMount>& mounts, pid_t task) {
  const size_t ownSteps = takeParentSteps(member.group);
  for (CgroupMount mount : mounts) {
    const size_t steps = takeParentSteps(mount.root);
    if (!mount.root.empty() || steps <= ownSteps) continue;
    const CgroupPath root{std::string(mount.directory), "", member.unified};
    for (CgroupPath& path : groupsAtDepth(root, steps - ownSteps)) {
      path.group += member.group;
      const std::string tasks =
          "\n" + readFile(path.file(member.unified ? "cgroup.threads" : "tasks")).value_or("");
      if (tasks.find(fmt::format("\n{}\n", task)) != std::string::npos) return path;
    }
  }
  return std::nullopt;
}

uint64_t readCgroupLimit(const CgroupPath& path, const char* name) {
  const uint64_t limit = readNumber(path.file(name)).value_or(Gauge::kUnlimited);
  return limit >= kNoCgroupLimit ? Gauge::kUnlimited : limit;
}

uint64_t readMemoryLimit(const CgroupPath& path) {
  return readCgroupLimit(path, path.unified ? "memory.max" : "memory.limit_in_bytes");
}

Gauge readGauge(const CgroupPath& path, const char* max, const char* used) {
  return {readCgroupLimit(path, max), readNumber(path.file(used)).value_or(0)};
}

Gauge readHighLimit(const CgroupPath& path) {
  Gauge gauge = readGauge(path, "memory.high", "memory.current");
  if (!gauge.isLimited()) return gauge;
  const ProcFields statistics = ProcFields::read(path.file("memory.stat"));
  for (const char* cache : {"active_file", "inactive_file"})
    gauge.used = minus(gauge.used, statistics.number(cache).value_or(0));
  return gauge;
}

// Version 1 limits RAM and swap together.
Gauge readSwapLimit(const CgroupPath& path) {
  if (path.unified) return readGauge(path, "memory.swap.max", "memory.swap.current");
  const Gauge both = readGauge(path, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes");
  if (!both.isLimited()) return both;
  const Gauge ram = readGauge(path, "memory.limit_in_bytes", "memory.usage_in_bytes");
  return {minus(both.max, ram.max), minus(both.used, ram.used)};
}

Gauge tightestOfLineage(const CgroupPath& path, Gauge (*read)(const CgroupPath&)) {
  Gauge tightest;
  for (const CgroupPath& level : path.selfAndAncestors()) {
    const Gauge gauge = read(level);
    if (gauge.isLimited() && gauge.headroom() < tightest.headroom()) tightest = gauge;
  }
  return tightest;
}

}  // namespace

std::vector<CgroupRoot> cgroupRoots(std::string_view mounts) {
  std::vector<CgroupRoot> roots;
  for (const std::string_view controller : {"memory", "", "name=systemd"}) {
    const bool unified = controller.empty();
    for (const CgroupMount& mount : listCgroupMounts(mounts, unified, controller))
      roots.push_back({{std::string(mount.directory), "", unified}, std::string(mount.root)});
  }
  return roots;
}

std::optional<CgroupMemory> readCgroupMemory(const CgroupPath& path) {
  return readMemoryLimit(path) == Gauge::kUnlimited ? std::nullopt : readCgroupCharge(path);
}

std::optional<CgroupMemory> readCgroupCharge(const CgroupPath& path) {
  const std::string prefix = path.file("memory.");
  const auto used = readNumber(prefix + (path.unified ? "current" : "usage_in_bytes"));
  if (!used) return std::nullopt;

  const ProcFields statistics = ProcFields::read(prefix + "stat");
  const auto statistic = [&](std::string_view name) {
    return statistics.number(fmt::format("{}{}", path.unified ? "" : "total_", name)).value_or(0);
  };
  // Before Linux 5.18, version 2 gives the kernel's share only in parts.
  const uint64_t kernelParts =
      statistic("slab") + statistic("kernel_stack") + statistic("pagetables") + statistic("percpu");
  const uint64_t kernel =
      path.unified ? statistics.number("kernel").value_or(kernelParts) + statistic("sock")
                   : readNumber(prefix + "kmem.usage_in_bytes").value_or(0);
  return CgroupMemory{.group = path.group.empty() ? "/" : path.group,
                      .limit = readMemoryLimit(path),
                      .used = *used,
                      .pageCache = statistic("active_file") + statistic("inactive_file"),
                      .anonymous = statistic(path.unified ? "anon" : "rss"),
                      .tmpfs = statistic("shmem"),
                      .kernel = kernel};
}

std::optional<CgroupPath> CgroupPath::find(std::string_view membership, std::string_view mounts,
                                           std::string_view controller) {
  const std::optional<Membership> member = findMembership(membership, controller);
  if (!member) return std::nullopt;
  for (const auto& [root, directory] : listCgroupMounts(mounts, member->unified, controller)) {
    // A container is often given only its own part of the tree.
    if (!fmt::format("{}/", member->group).starts_with(fmt::format("{}/", root))) continue;
    std::string_view below = member->group.substr(root.size());
    if (takeParentSteps(below) == 0)
      return CgroupPath{std::string(directory), std::string(below), member->unified};
  }
  return std::nullopt;
}

std::optional<CgroupPath> CgroupPath::of(pid_t pid, std::string_view controller,
                                         const std::string& proc) {
  const std::string process = fmt::format("{}/{}", proc, pid);
  const std::string membership = readFile(process + "/cgroup").value_or("");
  const std::optional<Membership> member = findMembership(membership, controller);
  if (!member) return std::nullopt;
  const std::string ours = readFile(proc + "/self/mountinfo").value_or("");
  if (auto path = find(membership, ours, controller)) return path;
  if (auto path =
          searchAboveNamespace(*member, listCgroupMounts(ours, member->unified, controller), pid))
    return path;
  // The kernel shows another process's mounts relative to the reader's cgroup namespace too.
  auto path = find(membership, readFile(process + "/mountinfo").value_or(""), controller);
  if (path) path->mount.insert(0, process + "/root");
  return path;
}

std::optional<CgroupMemory> tightestCgroupOf(pid_t pid) {
  const std::optional<CgroupPath> path = CgroupPath::of(pid);
  return path ? tightestCgroup(*path) : std::nullopt;
}

std::vector<CgroupPath> CgroupPath::selfAndAncestors() const {
  std::vector<CgroupPath> levels = {*this};
  while (!levels.back().group.empty()) {
    levels.push_back(
        {mount, levels.back().group.substr(0, levels.back().group.rfind('/')), unified});
  }
  return levels;
}

std::vector<CgroupPath> CgroupPath::children() const {
  namespace fs = std::filesystem;
  std::vector<CgroupPath> found;
  std::error_code error;
  for (fs::directory_iterator entry(mount + group, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (std::error_code ignored; entry->is_directory(ignored) && !entry->is_symlink(ignored))
      found.push_back({mount, group + "/" + entry->path().filename().string(), unified});
  }
  return found;
}

std::optional<CgroupMemory> tightestCgroup(const CgroupPath& path) {
  std::optional<CgroupMemory> tightest;
  for (const CgroupPath& level : path.selfAndAncestors()) {
    const std::optional<CgroupMemory> memory = readCgroupMemory(level);
    if (memory && (!tightest || memory->headroom() < tightest->headroom())) tightest = memory;
  }
  return tightest;
}

Gauge tightestTaskLimit(const CgroupPath& path) {
  return tightestOfLineage(
      path, [](const CgroupPath& level) { return readGauge(level, "pids.max", "pids.current"); });
}

Gauge tightestHighLimit(const CgroupPath& path) { return tightestOfLineage(path, readHighLimit); }

Gauge tightestSwapLimit(const CgroupPath& path) { return tightestOfLineage(path, readSwapLimit); }

}  // namespace memwalk
