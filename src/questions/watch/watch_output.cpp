#include "questions/watch/watch_report.hpp"
#include "report/report_hooks.hpp"

namespace memwalk {

const ReportType& WatchReport::reportType() {
  static const ReportType kType = makeReportType<WatchReport>({
      .text = text::write,

  });
  return kType;
}

}  // namespace memwalk
