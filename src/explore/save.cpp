#include "explore/save.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file_stream.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/overview/charts.hpp"
#include "questions/snapshot/snapshot_question.hpp"
#include "report/report.hpp"
#include "verb/file_extensions.hpp"

namespace memwalk::explore {
namespace {

bool canTakeSnapshot(const Subject& subject) {
  return subject.look &&
         (subject.look->isLive() || subject.look->header().target.source == TargetKind::Command);
}

std::string saveReport(const Subject& subject, const Format& format, NewFile& file,
                       const std::stop_token& stop) {
  OverviewReport report = subject.look ? subject.look->overview() : *subject.service;
  if (subject.look && format.need == Format::Need::Charts)
    report.charts = makeCharts(subject.look->analysis());
  if (!writeAsStream(file.file(),
                     [&](std::ostream& out) { Report(report).write(format, {}, out); }))
    file.fail(errno);
  throwIfStopped(stop);
  file.publish();
  return fmt::format("Saved the report as {}.", file.path());
}

// The writer knows nothing of stops. So it gets a descriptor of its own, which it cannot publish,
// and which a stop makes read-only so that its next write fails.
std::string saveLook(const Look& look, const SaveOptions& options, NewFile& file,
                     const std::stop_token& stop) {
  NewFile draft(File(fcntl(file.file().descriptor(), F_DUPFD_CLOEXEC, 0)), file.path());
  const std::stop_callback failWrites(stop, [&] {
    dup3(File::open("/proc/self/stat").descriptor(), draft.file().descriptor(), O_CLOEXEC);
  });
  const SnapshotReport report = answerSnapshot(look.analysis().target(), options, draft);
  throwIfStopped(stop);
  file.publish();
  std::string message =
      fmt::format("Saved a snapshot of {} as {}.", formatBytes(report.bytes), file.path());
  for (const Warning& warning : report.warnings) message += " " + warning.text;
  return message;
}

}  // namespace

std::string suggestFileName(const Subject& subject) {
  const TargetInfo& target = (subject.look ? subject.look->header() : *subject.service).target;
  std::string name = target.program;
  std::ranges::replace_if(
      name,
      [](char letter) {
        return shellQuoted({&letter, 1}).size() > 1 || letter == '/';
      },
      '_');
  return fmt::format("{}.{}.{}", name, target.pid ? std::to_string(*target.pid) : "report",
                     canTakeSnapshot(subject) ? "core" : "html");
}

std::string save(const Subject& subject, const std::string& path, const SaveOptions& options,
                 const std::stop_token& stop) {
  constexpr mode_t kUsualMode = 0666;
  constexpr std::array kReportFormats = {&kHtml, &kJson, &kCsv};
  const Format& format = cli::formatOfFile(path, kReportFormats);
  if (&format != &kText || lowercase(path).ends_with(kText.extension)) {
    NewFile file(path, /*mayReplace=*/false, kUsualMode);
    return saveReport(subject, format, file, stop);
  }
  if (!canTakeSnapshot(subject)) {
    throw Error(
        "a snapshot is taken of one running process, and this is none. To save the page, end the "
        "name in .html.");
  }
  cli::requireSnapshotName(path);
  NewFile file(path, /*mayReplace=*/false);
  return saveLook(*subject.look, options, file, stop);
}

}  // namespace memwalk::explore
