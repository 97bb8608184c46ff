#include "report/html/html_writer.hpp"

#include <fmt/core.h>

#include <ostream>

#include "base/units.hpp"
#include "report/json_codec.hpp"

namespace memwalk {

// clang-format off
#define MEMWALK_EMBED(file) ".incbin \"" MEMWALK_PAGE_SOURCES "/" file "\"\n"
asm(".pushsection .rodata\n"
    "kPageStyle:\n"
    MEMWALK_EMBED("page.css")
    ".byte 0\n"
    "kPageScript:\n"
    MEMWALK_EMBED("elements.js")
    MEMWALK_EMBED("cells.js")
    MEMWALK_EMBED("rows.js")
    MEMWALK_EMBED("table.js")
    MEMWALK_EMBED("flame.js")
    MEMWALK_EMBED("grid.js")
    MEMWALK_EMBED("lifetimes.js")
    MEMWALK_EMBED("curves.js")
    MEMWALK_EMBED("main.js")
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

// The page's JSON. Without --top, the limit on rows is halved until the page is small enough to
// attach to a ticket.
std::string dataOf(const std::function<html::Page(html::RowLimit&)>& makePage,
                   std::string_view command, const Presentation& presentation) {
  constexpr size_t kMostRows = 12'000;
  constexpr size_t kMostBytes = 2'500'000;
  for (size_t top = presentation.top.value_or(kMostRows);; top /= 2) {
    html::RowLimit limit(presentation, top);
    html::Page page = makePage(limit);
    page.command = command;
    if (limit.hasCut()) {
      page.parts.push_back(
          {.paragraph = html::Paragraph{
               html::Tone::Faint,
               fmt::format("This page has at most {} of each list. JSON has them all.",
                           counted(top, "row"))}});
    }
    std::string text = json::oneLine([&](json::Sink sink) { json::encode(page, sink); });
    if (text.size() <= kMostBytes || presentation.top || top <= 1) return text;
  }
}

}  // namespace

void writeHtml(const std::function<html::Page(html::RowLimit&)>& makePage, std::string_view command,
               const Presentation& presentation, std::ostream& out) {
  out << kPageHead << "<style>\n"
      << kPageStyle << "</style>\n<body>\n"
      << "<noscript>This report is drawn by a script. Allow it: it loads nothing.</noscript>\n"
      << R"(<script type="application/json">)";
  // With no < in it, nothing in the data can end its element.
  for (const char character : dataOf(makePage, command, presentation))
    character == '<' ? out << "\\u003c" : out << character;
  out << "</script>\n<script>\n\"use strict\";\n" << kPageScript << "</script>\n";
}

}  // namespace memwalk
