#include <limits>

#include "questions/why/why_text.hpp"
#include "report/html/parts.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {
namespace {

Cell amountCell(const LimitReport& limit, uint64_t value) {
  return {text::amount(limit, value), static_cast<double>(value)};
}

void explainFailure(const FailureReport& failure, std::vector<Part>& parts) {
  parts.push_back(card(Tone::Alarm, failure.reason));
  for (const std::string& note : failure.notes)
    parts.push_back({.paragraph = Paragraph{Tone::Plain, note}});
  if (!failure.remedies.empty())
    parts.push_back(card(Tone::Plain, "What to change:", failure.remedies));

  Table users{{{"owner"}, {"uses", CellKind::Number}, {"", CellKind::Bar}}};
  for (const BudgetUser& user : failure.users) {
    users.rows.push_back({{user.owner},
                          amountCell(failure.limit.value_or(LimitReport()), user.amount),
                          bar(static_cast<double>(user.amount))});
  }
  parts.push_back(tableSection("Who uses that limit", "", std::move(users)));
  parts.push_back(threadSection(failure.thread, failure.stack));
}

Part limitsSection(const std::vector<LimitReport>& limits) {
  constexpr double kTightShare = 0.8;
  Table rows{
      {{"limit"}, {"used", CellKind::Number}, {"of", CellKind::Number}, {"", CellKind::Bar, 1}}};
  for (const LimitReport& limit : limits) {
    rows.rows.push_back(
        {{text::labelOf(limit)},
         amountCell(limit, limit.used),
         limit.max ? amountCell(limit, *limit.max)
                   : Cell{"no limit", std::numeric_limits<double>::max()},
         limit.max ? bar(limit.share(), limit.share() > kTightShare ? Colour::Growth : Colour::Used)
                   : Cell()});
  }
  return tableSection("Limits", "", std::move(rows));
}

Part failuresSection(const std::vector<FailureReport>& failures) {
  Table rows{
      {{"call"}, {"cause", CellKind::Word}, {"role", CellKind::Word}, {"times", CellKind::Count}}};
  for (const FailureReport& failure : failures) {
    rows.rows.push_back({withStack(text::describeCall(failure), failure.stack),
                         {failure.cause},
                         {enumName(failure.role)},
                         number(failure.count)});
  }
  return tableSection("Every failure", "The oldest first.", std::move(rows));
}

}  // namespace

Page pageOf(const WhyReport& report, RowLimit& /*limit*/) {
  const FailureReport* failure = report.decisiveFailure();
  // A failed call's name comes first, and must keep its case.
  const bool beginsWithCall = failure != nullptr && failure->error;
  const std::string conclusion = text::conclusionOf(report);
  // The report on a command is about its whole run, and not about the moment of its exit.
  TargetInfo target = report.target;
  if (target.source == TargetKind::Command) target.source = TargetKind::Process;
  Page page{text::nameOf(target), beginsWithCall ? conclusion : headline(conclusion),
            failure != nullptr ? Tone::Bad : Tone::Plain};
  std::vector<Part>& parts = page.parts;

  if (failure != nullptr) explainFailure(*failure, parts);
  if (report.request && report.request->reason)
    parts.push_back(card(Tone::Alarm, *report.request->reason));
  if (report.occasion) parts.push_back(card(Tone::Alarm, report.occasion->text));
  addCrashParts(report.death, report.damage, parts);
  for (const std::string& inference : report.inferences)
    parts.push_back(card(Tone::Caution, "Inferred: " + inference));
  if (report.occasion && !report.death) {
    parts.push_back(threadSection(report.occasion->thread, report.occasion->stack));
  }
  parts.push_back(limitsSection(report.limits));
  parts.push_back(failuresSection(report.failures));
  return page;
}

}  // namespace memwalk::html
