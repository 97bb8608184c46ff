#include "inspect/leaks_question.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "graph/missing_roots.hpp"
#include "heap/glib_slices.hpp"
#include "inspect/death.hpp"
#include "inspect/leaks/leak_groups.hpp"

namespace memwalk {
namespace {

std::optional<TeardownReport> describeTeardown(const Subject& subject) {
  if (!subject.teardown.hooksRan()) return std::nullopt;
  return TeardownReport{.finished = !subject.teardown.isUnfinished(),
                        .freed = subject.teardown.freed(),
                        .remaining = subject.heap.used()};
}

void warnOfIdleRules(const Subject& subject, std::span<const Suppression> rules, Caveats& caveats) {
  const auto idle = std::ranges::count_if(rules, &Suppression::needsStack);
  if (subject.stacks || idle == 0) return;
  if (subject.hasLostStacks) caveats.complete = false;
  caveats.warn(fmt::format(
      "{} could not be applied: no allocation stacks were recorded. Rules by type:, size: and "
      "module: need none.",
      counted(idle, "suppression")));
}

void addTallies(const LeakList& list, std::span<const Fate> fates,
                std::span<const Suppression> rules, const LeakVisitor& visit, LeaksReport& report) {
  std::array<Tally, kLeakKinds.size()> byKind;
  std::vector<Tally> byRule(rules.size());
  Tally suppressed;
  Tally reachable = list.subject().heap.used();
  list.forEach([&](size_t position, const Leak& leak, const Block& block) {
    if (fates[position].isSuppressed()) {
      byRule[fates[position].rule].add(block.bytes);
      suppressed.add(block.bytes);
    } else if (leak.kind != LeakKind::Reachable) {
      byKind.at(static_cast<size_t>(leak.kind)).add(block.bytes);
      if (visit) visit(block, leak.kind);
    }
  });
  for (size_t kind = 0; kind < byKind.size(); ++kind) {
    report.*kLeakKinds.at(kind).tally = byKind.at(kind);
    reachable = reachable - byKind.at(kind);
  }
  report.reachable = reachable - suppressed;
  report.suppressed = suppressed;
  for (size_t rule = 0; rule < rules.size(); ++rule)
    report.suppressions.push_back(
        {byRule[rule], rules[rule].name, rules[rule].file, rules[rule].line});
}

}  // namespace

LeaksReport LeaksQuestion::answer(const Subject& subject, const LeakVisitor& visit) const {
  if (subject.isHeapUnknown()) {
    LeaksReport report{headerFor(subject, {})};
    report.death = describeDeath(subject.target);
    return report;
  }
  const Roots roots = findRoots(subject.target, subject.heap);
  LeakList list(subject, roots, *this);
  const std::vector<Fate> fates = decideFates(list, *this);

  const bool anyIsLost = std::ranges::count(list.leaks(), LeakKind::Definite, &Leak::kind) != 0;
  Caveats caveats = describeMissingRoots(subject.target, subject.heap, anyIsLost);
  caveats.merge(roots.caveats);
  caveats.merge(roots.unseen.describe(
      std::ranges::count(list.leaks(), true, &Leak::mayBeHeldUnseen), anyIsLost));
  caveats.merge(list.caveats());
  caveats.merge(describeGlibSlices(subject.target, subject.heap));
  warnOfIdleRules(subject, suppressions, caveats);

  LeaksReport report{headerFor(subject, caveats)};
  addTallies(list, fates, suppressions, visit, report);
  report.by = byType ? "type" : "size";
  report.groups = groupLeaks(list, fates, *this);
  report.teardown = describeTeardown(subject);
  report.death = describeDeath(subject.target);
  return report;
}

}  // namespace memwalk
