#include "questions/snapshot/snapshot_report.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {

const ReportType& SnapshotReport::reportType() {
  static const ReportType kType = makeReportType<SnapshotReport>({
      .text = text::write,

  });
  return kType;
}

}  // namespace memwalk
