#include "base/error.hpp"
#include "base/units.hpp"
#include "questions/snapshot/snapshot_report.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {

void write(const SnapshotReport& report, Page& page) {
  page.begin(report,
             fmt::format("saved to {} ({} on disk)", report.file, formatBytes(report.bytes)));
  page.paragraph("It holds the process's memory, secrets included. A JSON report does not.");
  page.end(report);
}

}  // namespace memwalk::text
