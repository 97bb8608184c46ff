#include <ostream>

#include "base/address.hpp"
#include "base/frame_text.hpp"
#include "base/text.hpp"
#include "report/formats.hpp"
#include "report/json_document.hpp"

namespace memwalk {

// clang-format off
#define MEMWALK_CARRY(file) ".incbin \"" MEMWALK_PAGE_SOURCES "/" file "\"\n"
asm(".pushsection .rodata\n"
    "kPageStyle:\n"
    MEMWALK_CARRY("page.css")
    ".byte 0\n"
    "kPageScript:\n"
    MEMWALK_CARRY("elements.js")
    MEMWALK_CARRY("table.js")
    MEMWALK_CARRY("flame.js")
    MEMWALK_CARRY("pages.js")
    MEMWALK_CARRY("code_chart.js")
    MEMWALK_CARRY("memory_views.js")
    MEMWALK_CARRY("trouble_views.js")
    MEMWALK_CARRY("main.js")
    ".byte 0\n"
    ".popsection");
// clang-format on
extern "C" const char kPageStyle[], kPageScript[];  // NOLINT(modernize-avoid-c-arrays)

namespace {

// The policy lets it load nothing at all.
constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>memwalk</title>
)";

// A C++ name in full can fill a screen. Frames are also most of a page's bytes.
void shortenFrame(nlohmann::ordered_json& frame) {
  nlohmann::ordered_json& function = frame["function"];
  if (function.is_string() && frame.contains("symbol"))
    function = briefName({.function = function.get<std::string>(), .symbol = ""});
  if (!frame["module"].is_null()) frame.erase("address");
}

// Returns the length of the longest list.
size_t dropWhatIsNotShown(nlohmann::ordered_json& value) {
  if (!value.is_structured()) return 0;
  if (value.is_object()) {
    if (value.contains("function") && value.contains("module")) shortenFrame(value);
    for (const char* name : {"regions", "jit_code", "symbol", "module_path", "aliases", "reuses"})
      value.erase(name);
    for (const char* name : {"function", "key", "type", "name"}) {
      if (value.contains(name) && value[name].is_string())
        value[name] = shortened(value[name].get_ref<const std::string&>());
    }
  }
  size_t longest = value.is_array() ? value.size() : 0;
  for (nlohmann::ordered_json& member : value)
    longest = std::max(longest, dropWhatIsNotShown(member));
  return longest;
}

// As many rows as a page can have and still be attached to a ticket.
std::string dataOf(const Report& report, std::optional<size_t> wanted) {
  constexpr size_t kMostRows = 12'000;
  constexpr size_t kMostBytes = 2'500'000;
  for (size_t top = wanted.value_or(kMostRows);; top /= 2) {
    nlohmann::ordered_json document = documentOf(report, top);
    if (dropWhatIsNotShown(document) >= top) document["cut_at"] = top;
    std::string text = document.dump(-1, ' ', true);
    if (text.size() <= kMostBytes || wanted || top <= 1) return text;
  }
}

}  // namespace

bool hasPage(std::string_view command) {
  return isOneOf<OverviewReport, MapReport, HeapReport, LeaksReport, DiffReport, WhyReport,
                 JitListReport>(command);
}

void writeHtml(const Report& report, const Presentation& presentation, std::ostream& out) {
  out << kPageHead << "<style>\n"
      << kPageStyle << "</style>\n<body>\n"
      << "<noscript>This report is drawn by a script. Allow it: it loads nothing.</noscript>\n"
      << R"(<script type="application/json">)";
  // With no < in it, nothing in the data can end its element.
  for (const char character : dataOf(report, presentation.top))
    character == '<' ? out << "\\u003c" : out << character;
  out << "</script>\n<script>\n\"use strict\";\n" << kPageScript << "</script>\n";
}

}  // namespace memwalk
