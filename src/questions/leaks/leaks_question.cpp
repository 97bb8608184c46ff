#include "questions/leaks/leaks_question.hpp"

#include <fmt/core.h>

#include "analysis/crash/damage_diagnosis.hpp"
#include "analysis/crash/death.hpp"
#include "analysis/reference_counts.hpp"
#include "analysis/report_header.hpp"
#include "analysis/stack_groups.hpp"
#include "base/units.hpp"
#include "questions/leaks/leak_groups.hpp"
#include "questions/leaks/lsan_settings.hpp"
#include "questions/leaks/unserved_requests.hpp"

namespace memwalk {
namespace {

std::optional<TeardownReport> describeTeardown(const Analysis& analysis) {
  if (!analysis.teardown().hooksRan()) return std::nullopt;
  return TeardownReport{.finished = !analysis.teardown().isUnfinished(),
                        .freed = analysis.teardown().freed(),
                        .remaining = analysis.heap().used()};
}

void warnOfIdleRules(const Analysis& analysis, std::span<const Suppression> rules,
                     Caveats& caveats) {
  const auto idle = std::ranges::count_if(rules, &Suppression::needsStack);
  if (idle != 0 && isSampled(analysis))
    caveats.incomplete("Suppressions by stack match only the blocks that were sampled.");
  if (analysis.stacks() || idle == 0) return;
  if (analysis.hasLostStacks()) caveats.complete = false;
  caveats.warn(fmt::format(
      "{} could not be applied: no allocation stacks were recorded. Rules by type:, size: and "
      "module: need none.",
      counted(idle, "suppression")));
}

void addTallies(const LeakList& list, std::span<const SuppressionMatch> matches,
                std::span<const Suppression> rules, const LeakVisitor& visit, LeaksReport& report) {
  std::array<Tally, kLeakKinds.size()> byKind;
  std::vector<Tally> byRule(rules.size());
  Tally suppressed;
  RequestedBytes requested;
  Tally reachable = list.analysis().heap().used();
  list.forEach([&](size_t position, const Leak& leak, const Block& block) {
    if (matches[position].isSuppressed()) {
      byRule[matches[position].rule].add(block.bytes);
      suppressed.add(block.bytes);
      requested.suppressed += list.requestedOf(block);
    } else if (leak.kind != LeakKind::Reachable) {
      byKind.at(static_cast<size_t>(leak.kind)).add(block.bytes);
      if (leak.kind == LeakKind::Definite) requested.definite += list.requestedOf(block);
      if (leak.kind == LeakKind::Indirect) requested.indirect += list.requestedOf(block);
      if (leak.kind == LeakKind::Possible) requested.possible += list.requestedOf(block);
      if (visit) visit(block, leak.kind);
    }
  });
  for (size_t kind = 0; kind < byKind.size(); ++kind) {
    report.*kLeakKinds.at(kind).tally = byKind.at(kind);
    reachable = reachable - byKind.at(kind);
  }
  report.reachable = reachable - suppressed;
  report.suppressed = suppressed;
  if (list.analysis().stacks() != nullptr) report.requested = requested;
  for (size_t rule = 0; rule < rules.size(); ++rule)
    report.suppressions.push_back(
        {byRule[rule], rules[rule].name, rules[rule].file, rules[rule].line});
}

}  // namespace

LeaksReport LeaksQuestion::answer(const Analysis& analysis, const LeakVisitor& visit) const {
  if (analysis.isHeapUnknown()) {
    LeaksReport report{headerFor(analysis, {})};
    report.death = describeDeath(analysis);
    return report;
  }
  if (withRulesOfProgram) {
    LeaksQuestion extended = *this;
    extended.withRulesOfProgram = false;
    std::ranges::move(rulesOfProgram(analysis.annotations()),
                      std::back_inserter(extended.suppressions));
    return extended.answer(analysis, visit);
  }
  LeakList list(analysis, *this);
  const std::vector<SuppressionMatch> matches = applySuppressions(list, *this);

  Caveats caveats = analysis.reachability().caveats;
  warnOfIdleRules(analysis, suppressions, caveats);
  if (withUnservedRequests) caveats.merge(describeUnservedRequests(analysis));

  LeaksReport report{headerFor(analysis, caveats)};
  addTallies(list, matches, suppressions, visit, report);
  report.by = byType ? "type" : "size";
  report.groups = groupLeaks(list, matches, *this);
  if (const auto leaked = findCauseOfLoss(analysis); leaked && report.definite->blocks != 0)
    report.notes = {leaked->text + " " + leaked->remedies.front()};
  report.teardown = describeTeardown(analysis);
  report.death = describeDeath(analysis);
  report.damage = diagnoseDamage(analysis, report.death);
  if (withContents) addOverwrittenBytes(analysis, report.damage);
  return report;
}

}  // namespace memwalk
