#include <sstream>

#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/overview/overview_text.hpp"
#include "report/text/crash_text.hpp"

namespace memwalk::explore {

View viewOverview(const OverviewReport& report) {
  const Presentation presentation;
  std::stringstream written;
  text::Page page(presentation, written);
  text::write(report, page);
  View view{.place = "Findings"};
  for (std::string line; std::getline(written, line);) view.text.push_back({line});
  return view;
}

View viewFindings(const SharedLook& look, const std::stop_token& /*stop*/) {
  return viewOverview(look->overview());
}

void addLeadingFindings(const OverviewReport& report, View& view) {
  for (const text::CrashPassage& passage : text::describeCrash(report.death, report.damage)) {
    if (!passage.isDetail) addText(passage.text, view, passage.tone);
  }
  if (!report.complete) addText("This report is incomplete: i says why.", view, Tone::Warning);

  // In the order of the overview.
  const auto addFinding = [&](const Finding& finding) {
    addText(finding.text, view, Tone::Strong);
    addText(text::withRemedies("", finding), view);
  };
  std::span<const Finding> findings = report.findings;
  if (!findings.empty() && (!report.holderMatters() || report.explainsHeld(findings.front()))) {
    addFinding(findings.front());
    findings = findings.subspan(1);
  }
  if (report.holderMatters()) {
    addFinding(*report.held);
  } else {
    addText(text::describeHeld(report), view);
  }
  std::ranges::for_each(findings, addFinding);
  addCaveats(report, view);
}

}  // namespace memwalk::explore
