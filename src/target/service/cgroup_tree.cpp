#include "target/service/cgroup_tree.hpp"

#include <unistd.h>

#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr size_t kWholeIdDigits = 64;

using NameTest = std::function<bool(std::string_view)>;

bool hasFile(const CgroupPath& group, const char* name) {
  return access(group.file(name).c_str(), F_OK) == 0;
}

// The groups below one that matches are parts of it, and are not searched.
void searchBelow(const CgroupPath& parent, const NameTest& matches,
                 std::vector<CgroupPath>& found) {
  for (const CgroupPath& child : parent.children()) {
    if (matches(baseName(child.group))) {
      found.push_back(child);
    } else {
      searchBelow(child, matches, found);
    }
  }
}

std::optional<CgroupPath> findOnlyGroup(const std::vector<CgroupRoot>& roots,
                                        const NameTest& matches, std::string_view wanted) {
  for (const CgroupRoot& root : roots) {
    std::vector<CgroupPath> found;
    if (matches(baseName(root.shownAs))) return root.path;
    searchBelow(root.path, matches, found);
    if (found.empty()) continue;
    if (found.size() == 1) return found.front();
    std::vector<std::string> words;
    words.reserve(found.size());
    for (const CgroupPath& group : found) words.push_back("cgroup:" + group.group);
    std::ranges::sort(words);
    constexpr size_t kMostListed = 5;
    throw Error("{} cgroups belong to {}: {}. Give one of them.", found.size(), wanted,
                listed(words, kMostListed));
  }
  return std::nullopt;
}

// The id in ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID.scope or libpod-ID.scope. The
// last two have a monitor beside the container, in a group that has the same id.
std::string_view containerIdIn(std::string_view name) {
  if (name.find("-conmon-") != std::string_view::npos) return {};
  name = name.substr(0, name.rfind(".scope"));
  name.remove_prefix(name.find_last_not_of(kHexDigits) + 1);
  return name.size() == kWholeIdDigits ? name : std::string_view();
}

// With no slash at its end, so that the root is empty.
std::string normalGroupPath(std::string_view path) {
  path.remove_prefix(std::min(path.size(), path.find_first_not_of('/')));
  std::string normal = std::filesystem::path(fmt::format("/{}", path)).lexically_normal();
  if (normal.ends_with('/')) normal.pop_back();
  return normal;
}

std::optional<std::string> partBelow(const std::string& path, const std::string& ancestor) {
  if (!(path + "/").starts_with(ancestor + "/")) return std::nullopt;
  return path.substr(ancestor.size());
}

}  // namespace

CgroupFinder CgroupFinder::ofOwnMounts() {
  return CgroupFinder(readFile("/proc/self/mountinfo").value_or(""));
}

CgroupPath CgroupFinder::byPath(std::string_view path) const {
  const std::string wanted = normalGroupPath(path);
  for (const CgroupRoot& root : roots_) {
    for (const std::string& prefix : {root.path.mount, root.shownAs, std::string()}) {
      const std::optional<std::string> below = partBelow(wanted, prefix);
      CgroupPath group{root.path.mount, below.value_or(""), root.path.unified};
      if (below && hasFile(group, "cgroup.procs")) return group;
    }
  }
  // Such as a directory in another mount namespace, by way of /proc/PID/root.
  if (CgroupPath group{"", wanted, true}; hasFile(group, "cgroup.procs")) {
    group.unified = !hasFile(group, "tasks");
    return group;
  }
  throw Error("there is no cgroup {}. /proc/PID/cgroup shows the path of a process's.", path);
}

CgroupPath CgroupFinder::byUnit(std::string_view name) const {
  const std::string service = fmt::format("{}.service", name);
  const bool hasSuffix =
      name.ends_with(".service") || name.ends_with(".scope") || name.ends_with(".slice");
  const std::string_view unit = hasSuffix ? name : service;
  const auto isIt = [&](std::string_view group) {
    // systemd escapes a name that could be taken for one of the kernel's files.
    return group == unit || (group.starts_with('_') && group.substr(1) == unit);
  };
  if (const std::optional<CgroupPath> group = findOnlyGroup(roots_, isIt, unit)) return *group;
  throw Error("the unit {0} has no cgroup here, so it is not running. See: systemctl status {0}",
              unit);
}

CgroupPath CgroupFinder::byContainer(std::string_view id) const {
  const auto isIt = [&](std::string_view group) { return containerIdIn(group).starts_with(id); };
  if (const auto group = findOnlyGroup(roots_, isIt, fmt::format("containers with id {}", id)))
    return *group;
  throw Error(
      "no cgroup here belongs to a container with id {}. Run memwalk on the container's host, or "
      "give tree: and the pid of its first process.",
      id);
}

bool looksLikeContainerId(std::string_view word) {
  return word.size() >= kShortIdDigits && word.size() <= kWholeIdDigits &&
         word.find_first_not_of(kHexDigits) == std::string_view::npos;
}

std::vector<pid_t> listCgroupProcesses(const CgroupPath& group) {
  std::vector<pid_t> pids;
  const std::string text = readFile(group.file("cgroup.procs")).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<uint64_t> pid = parseNumber(takeUntil(rest, '\n'));
    if (pid && *pid <= INT32_MAX) pids.push_back(static_cast<pid_t>(*pid));
  }
  for (const CgroupPath& child : group.children())
    std::ranges::copy(listCgroupProcesses(child), std::back_inserter(pids));
  return pids;
}

// Version 1 counts a kill in the victim's own group alone, and forgets it when that is removed.
std::optional<uint64_t> countOomKills(const CgroupPath& group) {
  std::optional<uint64_t> kills =
      ProcFields::read(group.file(group.unified ? "memory.events" : "memory.oom_control"))
          .number("oom_kill");
  if (group.unified || !kills) return kills;
  for (const CgroupPath& child : group.children()) *kills += countOomKills(child).value_or(0);
  return kills;
}

}  // namespace memwalk
