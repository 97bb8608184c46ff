#include "questions/map/map_report.hpp"
#include "report/exports/csv_writer.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {
namespace {

void writeMapCsv(const MapReport& report, const Presentation& presentation, std::ostream& out) {
  if (presentation.listRegions) return writeCsv(report.regions, presentation.mostRows(), out);
  writeCsv(report.owners, presentation.mostRows(), out);
}

}  // namespace

const ReportType& MapReport::reportType() {
  static const ReportType kType = makeReportType<MapReport>({
      .text = text::write,
      .page = html::pageOf,
      .csv = writeMapCsv,
      .firstLines = {"owner,kind,reserved,*", "address,permissions,name,owner,*"},
  });
  return kType;
}

}  // namespace memwalk
