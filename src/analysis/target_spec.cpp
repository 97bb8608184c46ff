#include "analysis/target_spec.hpp"

#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "target/live/capture.hpp"
#include "target/live/find_process.hpp"
#include "target/live/proc_fs.hpp"
#include "target/module_files.hpp"
#include "target/service/cgroup_tree.hpp"

namespace memwalk {
namespace {

bool isAllDigits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

pid_t parsePid(std::string_view digits, std::string_view prefix) {
  if (!isAllDigits(digits)) throw UsageError("{} takes a number, not '{}'.", prefix, digits);
  const uint64_t pid = parseNumber(digits).value_or(UINT64_MAX);
  if (pid > INT32_MAX) throw Error("no process has pid {}.", digits);
  return static_cast<pid_t>(pid);
}

// A container's short id is all digits now and then, and is longer than any pid.
std::optional<pid_t> pidIn(std::string_view word) {
  if (word.starts_with("pid:")) return parsePid(word.substr(word.find(':') + 1), "pid:");
  if (!isAllDigits(word) || word.size() == kShortIdDigits) return std::nullopt;
  return parsePid(word, "pid:");
}

MemberSelector byServicePrefix(std::string_view word) {
  const std::string_view prefix = takeUntil(word, ':');
  if (prefix == "tree")
    return ProcessTree{ProcessIdentity::of(requireProcess(parsePid(word, "tree:")))};
  if (word.empty()) throw UsageError("a name must follow {}:, with no space between.", prefix);
  const CgroupFinder finder = CgroupFinder::ofOwnMounts();
  return prefix == "cgroup" ? finder.byPath(word)
         : prefix == "unit" ? finder.byUnit(word)
                            : finder.byContainer(word);
}

// A pid that has gone is noted later, so that a list from pgrep does not fail as a whole.
std::vector<MemberSelector> selectorsOf(const std::string& word) {
  if (const std::optional<pid_t> pid = pidIn(word)) {
    const pid_t process = processOf(*pid);
    return {ProcessIdentity::of(process != 0 ? process : *pid)};
  }
  TargetSpec spec = resolveTarget(word);
  if (auto* service = std::get_if<ServiceSpec>(&spec)) return std::move(service->selectors);
  if (!std::holds_alternative<ProcessSpec>(spec))
    throw UsageError("{} is a file. Only running processes can be given together.", word);
  return {ProcessName{word.starts_with("name:") ? word.substr(word.find(':') + 1) : word}};
}

TargetSpec byFile(const std::string& path) {
  if (isSavedReport(path)) return SavedReportSpec{path};
  return CoreSpec{path};
}

}  // namespace

bool isSavedReport(const std::string& path) {
  std::array<std::byte, 4 * kKiB> head{};
  openRegular(path).readAt(0, head);
  return looksLikeJson(asText(head));
}

std::string wordsFor(const TargetSpec& spec) {
  if (const auto* process = std::get_if<ProcessSpec>(&spec)) return std::to_string(process->pid);
  if (const auto* core = std::get_if<CoreSpec>(&spec)) return shellQuoted(core->path);
  if (const auto* saved = std::get_if<SavedReportSpec>(&spec)) return shellQuoted(saved->path);
  if (const auto* service = std::get_if<ServiceSpec>(&spec)) return service->words;
  std::string words = "--";
  for (const std::string& argument : std::get<CommandSpec>(spec).arguments)
    words += " " + shellQuoted(argument);
  return words;
}

bool hasServicePrefix(std::string_view word) {
  return std::ranges::any_of(kServicePrefixes,
                             [&](const char* prefix) { return word.starts_with(prefix); });
}

bool namesProcesses(const std::string& word) {
  return isAllDigits(word) || word.starts_with("pid:") || word.starts_with("name:") ||
         hasServicePrefix(word) || looksLikeContainerId(word) || !findProcessesByName(word).empty();
}

ServiceSpec resolveService(const std::vector<std::string>& words) {
  ServiceSpec service;
  for (const std::string& word : words) {
    std::ranges::move(selectorsOf(word), std::back_inserter(service.selectors));
    service.words += (service.words.empty() ? "" : " ") + shellQuoted(word);
  }
  return service;
}

TargetSpec resolveTarget(const std::string& word) {
  if (const std::optional<pid_t> pid = pidIn(word)) return ProcessSpec{requireProcess(*pid)};
  if (hasServicePrefix(word)) return ServiceSpec{{byServicePrefix(word)}, shellQuoted(word)};

  std::string_view name = word;
  const bool mustBeName = name.starts_with("name:");
  if (mustBeName) {
    name.remove_prefix(name.find(':') + 1);
  } else if (word.find('/') != std::string::npos) {
    return byFile(word);
  }
  // A program or a directory is no target, and often has the name of a process.
  const bool isFile = !mustBeName && access(word.c_str(), F_OK) == 0;
  if (isFile && access(word.c_str(), X_OK) != 0) return byFile(word);
  const std::vector<pid_t> pids = findProcessesByName(name);
  if (pids.size() == 1) return ProcessSpec{requireProcess(pids.front())};
  if (!pids.empty()) return ServiceSpec{{ProcessName{std::string(name)}}, shellQuoted(word)};
  if (isFile) return byFile(word);
  if (looksLikeContainerId(word))
    return ServiceSpec{{CgroupFinder::ofOwnMounts().byContainer(word)}, word};
  throw Error("no {} is named '{}'. Give a pid, a core file, or -- and a command to run.",
              mustBeName ? "process" : "file or process", name);
}

}  // namespace memwalk
