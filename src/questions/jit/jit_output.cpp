#include "questions/jit/profile_reports.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void writeListCsv(const JitListReport& report, const Presentation& presentation,
                  std::ostream& out) {
  if (report.reuses && !report.reuses->empty())
    return writeCsv(*report.reuses, presentation.mostRows(), out);
  writeCsv(report.methods, presentation.mostRows(), out);
}

void writeResolveCsv(const JitResolveReport& report, const Presentation& presentation,
                     std::ostream& out) {
  if (report.samples && !report.samples->empty())
    return writeCsv(*report.samples, presentation.mostRows(), out);
  writeCsv(report.methods, presentation.mostRows(), out);
}

void writeProfileCsv(const JitProfileReport& report, const Presentation& presentation,
                     std::ostream& out) {
  if (report.samples && !report.samples->empty())
    return writeCsv(*report.samples, presentation.mostRows(), out);
  writeCsv(report.functions, presentation.mostRows(), out);
}

void writeProfileFolded(const JitProfileReport& report, const Presentation& presentation,
                        std::ostream& out) {
  for (const ProfiledStack& stack :
       std::span(report.stacks).first(std::min(report.stacks.size(), presentation.mostRows())))
    writeFoldedLine(stack.frames, stack.samples, out);
}

}  // namespace

const ReportType& JitListReport::reportType() {
  static const ReportType kType = makeReportType<JitListReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeListCsv,
      .textOpenings = {"*: no runtime reported any code?( )",
                       "*: [0-9]* method?(s), and [0-9]* of an address?( )",
                       "*: [0-9]* method?(s), and [0-9]* with more than one name?( )"},
      .firstLines = {"name,aliases,pid,address,*", "pid,address,time,earlier,*"},
  });
  return kType;
}

const ReportType& JitResolveReport::reportType() {
  static const ReportType kType = makeReportType<JitResolveReport>({
      .text = text::write,
      .csv = writeResolveCsv,
      .textOpenings = {"0x+([0-9a-f])?( at +([0-9.])s): *"},
      .firstLines = {"name,aliases,pid,address,*", "address,time,name?(,candidates)",
                     "0x+([0-9a-f]) +([0-9]) ?*"},
  });
  return kType;
}

const ReportType& JitMapsReport::reportType() {
  static const ReportType kType = makeReportType<JitMapsReport>({
      .text = text::write,
      .textOpenings = {"*: [0-9]* perf map?(s), listed in index.json?( )"},
  });
  return kType;
}

const ReportType& JitProfileReport::reportType() {
  static const ReportType kType = makeReportType<JitProfileReport>({
      .text = text::write,
      .csv = writeProfileCsv,
      .otherFormats = {{&kFolded, writeProfileFolded}},
      .textOpenings = {"*: no samples?( )", "*: [0-9]* sample?(s), * of them in JIT code?( )"},
      .firstLines =
          {"name,kind,module,self,total*", "pid,time,address,name,kind*",
           "+([0-9]) +([0-9.s]) 0x+([0-9a-f]) @(jit|ambiguous|unlogged|native|kernel|unknown) *"},
  });
  return kType;
}

const ReportType& JitExportReport::reportType() {
  static const ReportType kType = makeReportType<JitExportReport>({
      .text = text::write,
      .textOpenings = {"*: +([0-9,]) jitdump?(s)?( )"},
  });
  return kType;
}

}  // namespace memwalk
