#include "questions/why/why_report.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void writeWhyCsv(const WhyReport& report, const Presentation& /*presentation*/, std::ostream& out) {
  if (!report.failures.empty()) return writeCsv(report.failures, SIZE_MAX, out);
  writeCsv(report.limits, SIZE_MAX, out);
}

}  // namespace

const ReportType& WhyReport::reportType() {
  static const ReportType kType = makeReportType<WhyReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeWhyCsv,
      .firstLines = {"call,errno,bytes,cause,*", "limit,max,used,unit*"},
  });
  return kType;
}

}  // namespace memwalk
