#include <fmt/core.h>

#include <filesystem>
#include <ostream>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/jit/profile_reports.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {
namespace {

std::string shareOfSamples(uint64_t part, const JitProfileReport& report) {
  const auto whole = static_cast<double>(std::max<uint64_t>(report.sampleCount, 1));
  return fmt::format("{:.1f}%", 100 * static_cast<double>(part) / whole);
}

// A C++ function's parameters would take most of the line.
std::string labelOfFunction(const ProfiledFunction& function) {
  if (!function.module || function.name.starts_with('[')) return function.name;
  std::string_view name = function.name;
  if (const size_t last = name.rfind(')'); last != std::string_view::npos) {
    int depth = 0;
    for (size_t at = last; at > 0; --at) {
      depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
      if (depth == 0) return fmt::format("{} [{}]", name.substr(0, at), *function.module);
    }
  }
  return fmt::format("{} [{}]", name, *function.module);
}

void writeFunctions(const JitProfileReport& report, Page& page) {
  constexpr size_t kUsualRows = 25;
  const size_t shown = page.shown(report.functions.size(), kUsualRows);
  Table table{
      {{"self"}, {report.callChains ? "total" : ""}, {"samples"}, left("kind"), left("function")}};
  for (const ProfiledFunction& function : std::span(report.functions).first(shown)) {
    table.rows.push_back({shareOfSamples(function.self, report),
                          report.callChains ? shareOfSamples(function.total, report) : "",
                          formatCount(function.self), enumName(function.kind),
                          labelOfFunction(function)});
  }
  page.table(table);
  if (shown < report.functions.size()) {
    page.lines(
        {fmt::format("and {} more: see --top", formatCount(report.functions.size() - shown))},
        Tone::Quiet);
  }
}

void writeEachSample(std::span<const ProfiledSample> samples, Page& page) {
  std::ostream& out = page.raw();
  for (const ProfiledSample& sample : samples.first(page.shown(samples.size(), SIZE_MAX))) {
    out << fmt::format("{} {} {} {} {}\n", sample.pid, sample.time, hex(sample.address),
                       enumName(sample.kind), printable(sample.name));
  }
}

}  // namespace

void write(const JitProfileReport& report, Page& page) {
  if (report.samples) return writeEachSample(*report.samples, page);
  const uint64_t inJit = report.samplesIn(CodeKind::Jit) + report.samplesIn(CodeKind::Ambiguous);
  page.begin(report.perfData, report,
             report.sampleCount == 0
                 ? "no samples"
                 : fmt::format("{}, {} of them in JIT code", counted(report.sampleCount, "sample"),
                               shareOfSamples(inJit, report)));
  writeFunctions(report, page);
  page.notes(report);
}

void write(const JitExportReport& report, Page& page) {
  page.begin(report.directory, report, counted(report.dumps.size(), "jitdump"));
  Table table{{left("file"), {"methods"}}};
  for (const JitdumpFile& dump :
       std::span(report.dumps).first(page.shown(report.dumps.size(), SIZE_MAX)))
    table.rows.push_back({dump.file, formatCount(dump.methods)});
  page.table(table);
  if (report.perfData) {
    const std::string injected =
        shellQuoted((std::filesystem::path(report.directory) / "jit.data").string());
    page.advice("To have perf's own tools name the code:",
                fmt::format("perf inject --jit -i {0} -o {1} && perf report -i {1}",
                            shellQuoted(*report.perfData), injected));
  } else {
    page.advice("perf inject will not find these by itself. For that, add the recording:",
                fmt::format("memwalk jit export {} PERF.DATA -o {} --force",
                            shellQuoted(report.log), shellQuoted(report.directory)));
  }
  page.notes(report);
}

}  // namespace memwalk::text
