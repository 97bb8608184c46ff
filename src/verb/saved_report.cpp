#include "verb/saved_report.hpp"

#include <cerrno>

#include "analysis/target_spec.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "report/json.hpp"

namespace memwalk::cli {

Report loadReport(const std::string& path, ReportTypes types) {
  constexpr uint64_t kLargestReport = 256 * kMiB;
  if (File::open(path).size() > kLargestReport) {
    throw Error(
        "{} is larger than {}, the most that memwalk reads as a report. Save it without "
        "--blocks.",
        path, formatBytes(kLargestReport));
  }
  const std::optional<std::string> text = readFile(path);
  if (!text) throw Error("cannot read {}: {}.", path, errnoText(errno));
  return readJson(*text, path, types);
}

Report loadReportFor(const Invocation& invocation, const std::string& path) {
  Report report = loadReport(path, invocation.reportTypes);
  if (report.type().command != invocation.verb->name && !invocation.verb->showsAnySavedReport)
    throw Error("{0} is a saved {1} report. Show it with: memwalk {1} {0}", path,
                report.type().command);
  return report;
}

std::optional<Report> loadIfSavedReport(const Invocation& invocation) {
  if (!invocation.target || !isSavedReport(*invocation.target)) return std::nullopt;
  return loadReportFor(invocation, *invocation.target);
}

}  // namespace memwalk::cli
