#include "questions/who/who_report.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void writeWhoCsv(const WhoReport& report, const Presentation& /*presentation*/, std::ostream& out) {
  writeCsv(report.path, SIZE_MAX, out);
}

}  // namespace

const ReportType& WhoReport::reportType() {
  static const ReportType kType = makeReportType<WhoReport>({
      .text = text::write,
      .csv = writeWhoCsv,
      .hasContents = [](const WhoReport& report) { return report.block && report.block->contents; },
      .firstLines = {"name,guessed,count,address,*"},
  });
  return kType;
}

}  // namespace memwalk
