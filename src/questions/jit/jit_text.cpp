#include "questions/jit/jit_text.hpp"

#include <fmt/compile.h>

#include <ostream>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualJitRows = 30;

template <class Row, class Cells>
void writeRows(const std::vector<Row>& rows, Table table, std::string_view caption, Page& page,
               Cells cells) {
  const size_t shown = page.shown(rows.size(), kUsualJitRows);
  for (const Row& row : std::span(rows).first(shown)) table.rows.push_back(cells(row));
  page.table(table, caption);
  if (shown < rows.size())
    page.lines({fmt::format("and {} more: see --top", formatCount(rows.size() - shown))},
               Tone::Quiet);
}

void writeProcesses(const std::vector<JitProcess>& processes, Page& page) {
  writeRows(processes, {{{"pid"}, {"methods"}, left("runtime")}}, "Processes", page,
            [](const JitProcess& each) {
              return std::vector{std::to_string(each.pid.value_or(0)), formatCount(each.methods),
                                 listed(each.runtimes)};
            });
}

void writeReuses(const std::vector<JitReuse>& reuses, Page& page) {
  const Table table{{{"when"}, left("address"), left("what replaced what")}};
  writeRows(reuses, table, kReusesCaption, page, [](const JitReuse& reuse) {
    return std::vector{formatTime(reuse.time), hex(reuse.address),
                       fmt::format("{} replaced {}: {}", reuse.later, reuse.earlier,
                                   describeEnd(reuse.ended, reuse.inferred))};
  });
}

void writeAmbiguities(const std::vector<JitAmbiguity>& ambiguous, Page& page) {
  if (ambiguous.empty()) return;
  page.paragraph("A perf map has no times, so nothing tells which of these ran there:",
                 Tone::Warning);
  const Table table{{left("address"), {"bytes"}, left("names")}};
  writeRows(ambiguous, table, "Ambiguous addresses", page, [](const JitAmbiguity& place) {
    return std::vector{hex(place.address), formatCount(place.bytes), listed(place.names, 3)};
  });
}

std::string conclusionOf(const JitListReport& report) {
  const uint64_t methods = report.methodCount();
  if (methods == 0) return "no runtime reported any code";
  if (report.ambiguous) {
    return fmt::format("{}, and {} with more than one name", counted(methods, "method"),
                       counted(report.ambiguous->size(), "place"));
  }
  return fmt::format("{}, and {} of an address", counted(methods, "method"),
                     counted(report.reuseCount.value_or(0), "reuse"));
}

std::string describeLiveCode(const JitListReport& report) {
  if (!report.liveBytes || report.peakBytes.value_or(0) == 0) return "";
  return fmt::format("{} of code was alive at the end, and {} at the peak.",
                     formatBytes(*report.liveBytes), formatBytes(report.peakBytes.value_or(0)));
}

// A line for each line that was given, and nothing else, so that it can be pasted beside them.
void writeSamples(std::span<const JitSample> samples, Page& page) {
  std::ostream& out = page.raw();
  fmt::memory_buffer line;
  for (const JitSample& sample : samples.first(page.shown(samples.size(), SIZE_MAX))) {
    line.clear();
    fmt::format_to(fmt::appender(line), FMT_COMPILE("0x{:x} {} {}\n"), sample.address.value,
                   sample.time,
                   sample.name         ? printable(*sample.name)
                   : sample.candidates ? "? ambiguous: " + printable(listed(*sample.candidates))
                                       : "?");
    if (!out.write(line.data(), static_cast<std::streamsize>(line.size()))) return;
  }
}

}  // namespace

void writeMethods(const std::vector<JitMethod>& methods, Page& page) {
  const auto any = [&](auto holds) { return std::any_of(methods.begin(), methods.end(), holds); };
  const bool timed = any([](const JitMethod& method) { return method.loaded; });
  const bool ends = any([](const JitMethod& method) { return method.unloaded; });
  const bool severalPids =
      any([&](const JitMethod& method) { return method.pid != methods[0].pid; });
  const Table table{{{severalPids ? "pid" : ""},
                     left("address"),
                     {"bytes"},
                     {timed ? "loaded" : ""},
                     {ends ? "until" : ""},
                     left("name")}};
  writeRows(methods, table, kMethodsCaption, page, [&](const JitMethod& method) {
    std::string name = method.name;
    if (!method.aliases.empty()) name += fmt::format(", also {}", listed(method.aliases, 2));
    if (method.domain) name += fmt::format(" [{}]", *method.domain);
    if (method.ended) name += ": " + describeEnd(method.ended, method.inferred);
    return std::vector{severalPids ? std::to_string(method.pid.value_or(0)) : "",
                       hex(method.address),
                       formatCount(method.bytes),
                       formatTime(method.loaded),
                       formatTime(method.unloaded),
                       name};
  });
}

std::string formatTime(std::optional<uint64_t> nanoseconds) {
  if (!nanoseconds) return "";
  const uint64_t micro = *nanoseconds / 1000 + (*nanoseconds % 1000 != 0 ? 1 : 0);
  return fmt::format("{}.{:06}s", micro / 1'000'000, micro % 1'000'000);
}

std::string describeEnd(const std::optional<std::string>& ended, bool inferred) {
  return ended.value_or("") + (inferred ? " (inferred)" : "");
}

void write(const JitListReport& report, Page& page) {
  page.begin(report.log, report, conclusionOf(report));
  if (const std::string text = describeLiveCode(report); !text.empty()) page.paragraph(text);
  if (report.processes.size() > 1) writeProcesses(report.processes, page);
  if (report.ambiguous) writeAmbiguities(*report.ambiguous, page);
  if (report.reuses) {
    writeReuses(*report.reuses, page);
  } else {
    writeMethods(report.methods, page);
  }
  page.notes(report);
}

void write(const JitResolveReport& report, Page& page) {
  if (report.samples) return writeSamples(*report.samples, page);
  const std::string place = hex(report.address.value_or(Address())) +
                            (report.time ? " at " + formatTime(report.time) : "");
  page.begin(place, report,
             report.methods.empty()       ? "no JIT code was there"
             : report.methods.size() == 1 ? report.methods.front().name
                                          : counted(report.methods.size(), "method"));
  writeMethods(report.methods, page);
  page.notes(report);
}

void write(const JitMapsReport& report, Page& page) {
  page.begin(report.directory, report,
             fmt::format("{}, listed in index.json", counted(report.maps.size(), "perf map")));
  const Table table{{left("file"), {"from"}, {"until"}, {"methods"}}};
  writeRows(report.maps, table, "Maps", page, [](const JitMapFile& map) {
    return std::vector{map.file, formatTime(map.from), formatTime(map.until),
                       formatCount(map.methods)};
  });
  page.notes(report);
}

}  // namespace memwalk::text
