#pragma once

#include "report/exports/profile.hpp"
#include "report/html/html_writer.hpp"
#include "report/json.hpp"
#include "report/json_codec.hpp"
#include "report/report.hpp"
#include "report/text/page.hpp"

namespace memwalk {

// How one verb's report is shown. Only `text` is required: JSON follows from the struct's
// jsonFields, and the report has each other format whose hook is set.
template <class Specific>
struct ReportHooks {
  using Write = void (*)(const Specific&, const Presentation&, std::ostream&);

  void (*text)(const Specific&, text::Page&) = nullptr;
  html::Page (*page)(const Specific&, html::RowLimit&) = nullptr;
  Write csv = nullptr;
  Profile (*profile)(const Specific&) = nullptr;  // for pprof and for folded stacks
  std::vector<std::pair<const Format*, Write>> otherFormats;

  // Whether it has a sample of the target's memory, so that its file must be private.
  bool (*hasContents)(const Specific&) = nullptr;
  // Takes a command's arguments out of it, as they may be secrets.
  void (*hideArguments)(Specific&) = nullptr;
  // What goes to stderr after its own warnings, if the format has no place for them.
  std::vector<std::string> (*moreWarnings)(const Specific&) = nullptr;

  // Without --force, -o replaces only a file that is recognised as a report. These are patterns for
  // matchesAny: of the first paragraph of its text, unless that begins with the usual name of a
  // target; and of the first line of its CSV, or of any other list that it writes.
  std::vector<const char*> textOpenings;
  std::vector<const char*> firstLines;
};

template <class Specific>
std::vector<ReportType::Writer> makeWriters(const ReportHooks<Specific>& hooks) {
  std::vector<ReportType::Writer> writers;
  const auto add = [&](const Format& format, auto write) {
    writers.push_back({&format, [write](const Report& report, const Presentation& presentation,
                                        std::ostream& out) {
                         write(*report.as<Specific>(), presentation, out);
                       }});
  };
  add(kText, [write = hooks.text](const Specific& report, const Presentation& presentation,
                                  std::ostream& out) {
    text::Page page(presentation, out);
    write(report, page);
  });
  writers.push_back({&kJson, writeJson});
  if (const auto pageOf = hooks.page) {
    add(kHtml,
        [pageOf](const Specific& report, const Presentation& presentation, std::ostream& out) {
          writeHtml([&](html::RowLimit& limit) { return pageOf(report, limit); },
                    Specific::kCommand, presentation, out);
        });
  }
  if (hooks.csv) add(kCsv, hooks.csv);
  if (const auto profileOf = hooks.profile) {
    for (const auto& entry : {std::pair(&kPprof, &writePprof), std::pair(&kFolded, &writeFolded)}) {
      add(*entry.first,
          [profileOf, write = entry.second](const Specific& report,
                                            const Presentation& presentation, std::ostream& out) {
            write(heaviestFirst(profileOf(report), presentation.mostRows()), out);
          });
    }
  }
  for (const auto& [format, write] : hooks.otherFormats) add(*format, write);
  return writers;
}

// For the body of a report's reportType(), which keeps the result in a static.
template <class Specific>
ReportType makeReportType(const ReportHooks<Specific>& hooks) {
  constexpr bool kHasOneTarget = std::is_base_of_v<ReportHeader, Specific>;
  return {
      .command = Specific::kCommand,
      .hasOneTarget = kHasOneTarget,
      .shape = json::shapeOf<Specific>,
      .encode = [](const Report& report,
                   json::Sink sink) { json::encode(*report.as<Specific>(), sink); },
      .decode =
          [](json::Source source) {
            Specific report;
            json::decode(source, report);
            return Report(std::move(report));
          },
      .writers = makeWriters(hooks),
      .pid = []([[maybe_unused]] const Report& report) -> uint64_t {
        if constexpr (kHasOneTarget) return report.as<Specific>()->target.pid.value_or(0);
        return 0;
      },
      .warnings =
          [more = hooks.moreWarnings](const Report& report) {
            const Specific& specific = *report.as<Specific>();
            std::vector<std::string> texts;
            for (const Warning& warning : specific.warnings) texts.push_back(warning.text);
            if (more) std::ranges::move(more(specific), std::back_inserter(texts));
            return texts;
          },
      .hasContents = [has = hooks.hasContents](
                         const Report& report) { return has && has(*report.as<Specific>()); },
      .hideArguments =
          [hide = hooks.hideArguments](Report& report) {
            if (hide) hide(*report.as<Specific>());
          },
      .textOpenings = hooks.textOpenings,
      .firstLines = hooks.firstLines,
  };
}

}  // namespace memwalk
