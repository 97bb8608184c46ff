#include "questions/overview/overview_report.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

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

// Puts ARGS... in place of a command's arguments, wherever the report repeats them.
void hideArguments(OverviewReport& report) {
  if (report.held) hideArgumentsIn(report.held->next);
  for (Finding& finding : report.findings) hideArgumentsIn(finding.next);
  for (Finding& finding : report.suggestions) hideArgumentsIn(finding.next);
}

void writeOverviewCsv(const OverviewReport& report, const Presentation& presentation,
                      std::ostream& out) {
  if (report.processes) return writeCsv(*report.processes, presentation.mostRows(), out);
  writeCsv(report.owners, presentation.mostRows(), out);
}

}  // namespace

const ReportType& OverviewReport::reportType() {
  static const ReportType kType = makeReportType<OverviewReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeOverviewCsv,
      .hideArguments = hideArguments,
      .firstLines = {"owner,kind,reserved,*", "pid,program,parent,resident,*"},
  });
  return kType;
}

}  // namespace memwalk
