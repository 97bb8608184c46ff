#include "report/secrets.hpp"

#include <algorithm>

namespace memwalk {
namespace {

constexpr auto kGroupHasContents = [](const auto& group) { return group.contents.has_value(); };

bool leaksHaveContents(const LeaksReport& report) {
  return std::ranges::any_of(report.groups, kGroupHasContents) ||
         std::ranges::any_of(report.children, leaksHaveContents);
}

// Where the word that starts at `at` ends. `command` is quoted as by shellQuoted.
size_t endOfShellWord(std::string_view command, size_t at) {
  for (bool quoted = false; at < command.size() && (quoted || command[at] != ' '); ++at) {
    if (command[at] == '\'') {
      quoted = !quoted;
    } else if (command[at] == '\\' && !quoted) {
      ++at;
    }
  }
  return std::min(at, command.size());
}

void hideArgumentsIn(std::string& command) {
  bool isProgram = false;
  for (size_t start = 0; start < command.size();) {
    const size_t end = endOfShellWord(command, start);
    if (isProgram && end < command.size()) {
      command.replace(end, std::string::npos, " ARGS...");
      return;
    }
    isProgram = command.compare(start, end - start, "--") == 0;
    start = end + 1;
  }
}

}  // namespace

bool hasContents(const Report& report) {
  if (const auto* leaks = std::get_if<LeaksReport>(&report)) return leaksHaveContents(*leaks);
  if (const auto* heap = std::get_if<HeapReport>(&report))
    return std::ranges::any_of(heap->groups, kGroupHasContents);
  const auto* who = std::get_if<WhoReport>(&report);
  return who != nullptr && who->block && who->block->contents;
}

void hideArguments(Report& report) {
  auto* overview = std::get_if<OverviewReport>(&report);
  if (overview == nullptr) return;
  for (Finding& finding : overview->findings) hideArgumentsIn(finding.next);
  for (Finding& finding : overview->suggestions) hideArgumentsIn(finding.next);
}

}  // namespace memwalk
