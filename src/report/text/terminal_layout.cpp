#include "report/text/terminal_layout.hpp"

#include <fmt/core.h>

#include <ostream>
#include <utility>

#include "base/text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kWidth = 80;
constexpr size_t kLongestParagraph = 2000;

std::string_view styleOf(Tone tone) {
  switch (tone) {
    case Tone::Plain: return "";
    case Tone::Strong: return "1";
    case Tone::Quiet: return "2";
    case Tone::Good: return "1;32";
    case Tone::Bad: return "1;31";
    case Tone::Warning: return "33";
  }
  return "";
}

std::string lastPart(std::string_view text, size_t widest) {
  if (displayWidth(text) <= widest) return std::string(text);
  size_t start = text.size();
  for (size_t kept = 1; kept < widest;) kept += displayWidth(text.substr(--start, 1));
  return "…" + std::string(text.substr(start));
}

class TerminalLayout final : public Layout {
 public:
  TerminalLayout(const Presentation& presentation, std::ostream& out)
      : out_(out), hasColour_(presentation.colour), started_(presentation.openedAt.has_value()) {}

  void title(std::string_view subject, std::string_view conclusion, Tone tone) override {
    paragraph(fmt::format("{}: {}", subject, conclusion), tone, 0);
  }
  void paragraph(std::string_view text, Tone tone, size_t indent) override {
    separate();
    wrap(text, tone, indent, indent);
  }
  void detail(std::string_view text, Tone tone, size_t indent) override {
    wrap(text, tone, indent, indent + 2);
  }
  void command(std::string_view text) override { line("      " + printable(text), Tone::Strong); }
  void lines(const std::vector<std::string>& items, Tone tone) override {
    for (const std::string& item : items)
      line("  " + shortened(printable(item), kLongestParagraph), tone);
  }
  void table(const Table& table, std::string_view caption) override;
  void footnote(std::string_view text, Tone tone) override { paragraph(text, tone, 0); }
  std::ostream& raw() override {
    separate();
    return out_;
  }

 private:
  void separate();
  void line(std::string_view printableText, Tone tone);
  void wrap(std::string_view text, Tone tone, size_t indent, size_t hanging);

  std::ostream& out_;
  bool hasColour_;
  bool started_;
};

void TerminalLayout::separate() {
  if (std::exchange(started_, true)) out_ << '\n';
}

void TerminalLayout::line(std::string_view printableText, Tone tone) {
  if (hasColour_ && tone != Tone::Plain) {
    out_ << "\x1b[" << styleOf(tone) << 'm' << printableText << "\x1b[0m\n";
  } else {
    out_ << printableText << '\n';
  }
}

void TerminalLayout::wrap(std::string_view text, Tone tone, size_t indent, size_t hanging) {
  const std::string safe = shortened(printable(text), kLongestParagraph);
  std::string current(indent, ' ');
  bool fresh = true;
  for (std::string_view rest = safe; !rest.empty(); fresh = false) {
    const std::string word = shortened(takeUntil(rest, ' '));
    if (!fresh && displayWidth(current) + 1 + displayWidth(word) > kWidth) {
      line(current, tone);
      current.assign(hanging, ' ');
    } else if (!fresh) {
      current += ' ';
    }
    current += word;
  }
  line(current, tone);
}

void TerminalLayout::table(const Table& table, std::string_view /*caption*/) {
  std::vector<std::vector<std::string>> cells(1);
  for (const Column& column : table.columns) cells.front().push_back(column.title);
  cells.insert(cells.end(), table.rows.begin(), table.rows.end());
  cells.insert(cells.end(), table.sums.begin(), table.sums.end());
  std::vector<size_t> widths(table.columns.size());
  for (std::vector<std::string>& row : cells) {
    row.resize(widths.size());
    for (size_t column = 0; column < widths.size(); ++column) {
      row[column] = lastPart(shortened(printable(row[column])), table.columns[column].widest);
      widths[column] = std::max(widths[column], displayWidth(row[column]));
    }
  }

  separate();
  for (const std::vector<std::string>& row : cells) {
    std::string text;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - displayWidth(row[column]), ' ');
      const bool isLeft = table.columns[column].align == Column::Align::Left;
      if (widths[column] != 0)
        text += "  " + (isLeft ? row[column] + padding : padding + row[column]);
    }
    text.resize(text.find_last_not_of(' ') + 1);
    if (!text.empty()) line(text, &row == &cells.front() ? Tone::Quiet : Tone::Plain);
  }
}

}  // namespace

std::unique_ptr<Layout> makeTerminalLayout(const Presentation& presentation, std::ostream& out) {
  return std::make_unique<TerminalLayout>(presentation, out);
}

}  // namespace memwalk::text
