#include <fmt/core.h>

#include "questions/leaks/leak_formats.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void addLeakStacks(const LeaksReport& report, bool namesProgram,
                   std::vector<WeightedStack>& stacks) {
  FramePool pool;
  for (const LeakGroup& group : report.groups) {
    std::vector<Frame> frames = group.stack.frames();
    if (frames.empty())
      frames = {
          frameNamed(group.type.value_or(fmt::format("{} B", group.blockBytes)), group.guessed)};
    if (namesProgram) frames.push_back(frameNamed(report.target.program, false));
    frames.push_back(frameNamed(group.kind, false));
    stacks.push_back({pool.makeStack(frames), group, std::nullopt, group.kind});
  }
  for (const LeaksReport& child : report.children) addLeakStacks(child, namesProgram, stacks);
}

Profile profileOfLeaks(const LeaksReport& report) {
  Profile profile{report};
  addLeakStacks(report, !report.children.empty(), profile.stacks);
  return profile;
}

// A row of the CSV of a command that has descendants.
struct LeakOfProcess {
  TargetInfo process;
  LeakGroup group;

  static void jsonFields(auto& self, auto& field) {
    field("program", self.process.program);
    field("pid", self.process.pid);
    LeakGroup::jsonFields(self.group, field);
  }
};

void addLeakRows(const LeaksReport& report, size_t top, std::vector<LeakOfProcess>& rows) {
  for (const LeakGroup& group : std::span(report.groups).first(std::min(top, report.groups.size())))
    rows.push_back({report.target, group});
  for (const LeaksReport& child : report.children) addLeakRows(child, top, rows);
}

void writeLeaksCsv(const LeaksReport& report, const Presentation& presentation, std::ostream& out) {
  if (report.children.empty()) return writeCsv(report.groups, presentation.mostRows(), out);
  std::vector<LeakOfProcess> rows;
  addLeakRows(report, presentation.mostRows(), rows);
  writeCsv(rows, SIZE_MAX, out);
}

bool leaksHaveContents(const LeaksReport& report) {
  return std::ranges::any_of(report.groups,
                             [](const LeakGroup& group) { return group.contents.has_value(); }) ||
         std::ranges::any_of(report.children, leaksHaveContents);
}

// Only of the children whose check is incomplete: the others' notes would bury why a gate failed.
std::vector<std::string> warningsOfChildren(const LeaksReport& report) {
  std::vector<std::string> texts;
  for (const LeaksReport& child : report.children) {
    if (child.complete) continue;
    for (const Warning& warning : child.warnings)
      texts.push_back(fmt::format("{} (pid {}): {}", child.target.program,
                                  child.target.pid.value_or(0), warning.text));
  }
  return texts;
}

}  // namespace

const ReportType& LeaksReport::reportType() {
  static const ReportType kType = makeReportType<LeaksReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeLeaksCsv,
      .profile = profileOfLeaks,
      .otherFormats = {{&kValgrindLog, writeValgrindLog},
                       {&kValgrindXml, writeValgrindXml},
                       {&kSuppressions, writeSuppressions}},
      .hasContents = leaksHaveContents,
      .moreWarnings = warningsOfChildren,
      .firstLines = {"?(program,pid,)kind,blocks,bytes,block_bytes,*"},
  });
  return kType;
}

}  // namespace memwalk
