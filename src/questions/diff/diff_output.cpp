#include "questions/diff/diff_report.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void writeDiffCsv(const DiffReport& report, const Presentation& presentation, std::ostream& out) {
  writeCsv(report.groups, presentation.mostRows(), out);
}

}  // namespace

const ReportType& DiffReport::reportType() {
  static const ReportType kType = makeReportType<DiffReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeDiffCsv,
      .textOpenings = {"*an unknown process: @(what is lost|the address space|the heap) *"},
      .firstLines = {"key,blocks,bytes,guessed*"},
  });
  return kType;
}

}  // namespace memwalk
