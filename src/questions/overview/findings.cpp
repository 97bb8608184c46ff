#include "questions/overview/findings.hpp"

#include <algorithm>
#include <span>

#include "questions/overview/rules/block_rules.hpp"
#include "questions/overview/rules/fork_rules.hpp"
#include "questions/overview/rules/free_memory_rules.hpp"
#include "questions/overview/rules/kernel_rules.hpp"
#include "questions/overview/rules/mapping_rules.hpp"
#include "questions/overview/rules/thread_rules.hpp"

namespace memwalk {
namespace {

// docs/findings.md says when each applies.
constexpr std::array kFindingRules = {
    rules::limits,          rules::lost,
    rules::cycles,          rules::streams,
    rules::ofModels,        rules::garbage,
    rules::freeMemory,      rules::lazyFree,
    rules::copyOnWrite,     rules::stacks,
    rules::unjoinedThreads, rules::unknown,
    rules::runtimeHeap,     rules::repeatedMappings,
    rules::mappedFiles,     rules::swapped,
    rules::pageTables,      rules::openFiles,
    rules::queues,
};
constexpr std::array kSuggestionRules = {rules::inUse, rules::littleLost, rules::pageCache};

// `command` has {} in place of the target.
std::string completeCommand(std::string command, const std::string& target) {
  // A command has to come last, or it would get the options that are meant for memwalk.
  const bool isCommand =
      target.starts_with("--") && (" " + target).find(" -- ") != std::string::npos;
  command.replace(command.find(" {}"), 3, isCommand ? "" : " " + target);
  return "memwalk " + command + (isCommand ? " " + target : "");
}

std::vector<Finding> applyRules(std::span<const rules::Rule> table, const rules::Evidence& evidence,
                                const std::string& target) {
  std::vector<Finding> findings;
  for (const rules::Rule rule : table) rule(evidence, findings);
  for (Finding& finding : findings) finding.next = completeCommand(finding.next, target);
  std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
  return findings;
}

}  // namespace

std::vector<Finding> findFindings(const rules::Evidence& evidence, const std::string& target) {
  return applyRules(kFindingRules, evidence, target);
}

std::vector<Finding> findSuggestions(const rules::Evidence& evidence, const std::string& target) {
  return applyRules(kSuggestionRules, evidence, target);
}

void adviseOnHolder(OverviewReport& report, const Target& target, const std::string& name) {
  constexpr uint64_t kLeastHeld = 4 * kMiB;
  if (!report.held) return;
  // A block that was never written to takes only addresses.
  const Footprint& total = report.total;
  const uint64_t own = total.anonymous.value_or(UINT64_MAX / 4) + total.swapped.value_or(0);
  if (report.held->bytes > 2 * own)
    report.held->text += fmt::format(" At most {} of it takes up memory.", formatBytes(own));
  // Nothing that a forked worker does to what it shares would save memory.
  const uint64_t unshared = total.own().value_or(own) + total.swapped.value_or(0);
  if (report.forkedFrom && report.held->bytes <= 2 * own && report.held->bytes > 2 * unshared) {
    report.held->text += " Most of that is shared with its parent, and so is in RAM only once.";
    return report.held->remedies.clear();
  }
  if (std::min(report.held->bytes, own) < std::max(kLeastHeld, rules::wholeOf(report) / 10))
    return report.held->remedies.clear();
  // A finding may have said what is wrong with it.
  if (std::ranges::any_of(report.findings, [&](const Finding& finding) {
        return finding.isAboutHolder && report.explainsHeld(finding);
      }))
    report.held->remedies.clear();
  const bool isLive = target.source == Target::Source::Process;
  report.held->next =
      completeCommand(isLive ? "watch {} --by holder" : "heap {} --by retainer", name);
}

}  // namespace memwalk
