#include "explore/draw.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/saturating.hpp"
#include "base/units.hpp"

namespace memwalk::explore {
namespace {

constexpr size_t kMargin = 2;  // has the cursor's mark
constexpr size_t kGap = 2;
constexpr size_t kBarColumns = 10;

struct WrappedLine {
  ScreenText text;
  Tone tone;
};

void addWrapped(const Paragraph& paragraph, size_t width, std::vector<WrappedLine>& lines) {
  for (ScreenText& piece : ScreenText(paragraph.text).wrapped(width))
    lines.push_back({std::move(piece), paragraph.tone});
}

bool canShrink(const Column& column) {
  return column.kind == Column::Kind::Text || column.kind == Column::Kind::Contents;
}

// The width of each column, or 0 for one that is left out. The widest texts give way first, and
// the one that names the row keeps twice as much as the others.
std::vector<size_t> fitColumns(const Pane& pane, size_t screenWidth) {
  constexpr size_t kNarrowestText = 6;
  const std::vector<Column>& columns = pane.view().columns;
  std::vector<size_t> widths(columns.size());
  const auto isTooWide = [&] {
    size_t sum = kMargin;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (widths[i] != 0) sum += widths[i] + kGap;
      if (columns[i].kind == Column::Kind::Bar) sum += kBarColumns + 1;
    }
    return sum > screenWidth + kGap;
  };
  for (size_t i = 0; i < columns.size(); ++i)
    widths[i] = pane.isShown(i) ? std::min(pane.widthOf(i), screenWidth) : 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].givesWayToContents && pane.showsContents() && isTooWide()) widths[i] = 0;
  }
  const size_t naming = std::ranges::find_if(columns, canShrink) - columns.begin();
  const auto excessOf = [&](size_t i) -> size_t {
    if (!canShrink(columns[i]) || widths[i] <= kNarrowestText) return 0;
    return i == naming || columns[i].kind == Column::Kind::Contents ? widths[i] : 2 * widths[i];
  };
  while (isTooWide()) {
    size_t widest = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (excessOf(i) > excessOf(widest)) widest = i;
    }
    if (excessOf(widest) == 0) break;
    --widths[widest];
  }
  return widths;
}

// Draws a pane on the rows from `top` up to `end`.
class PanePainter {
 public:
  PanePainter(Pane& pane, Terminal& terminal, size_t top, size_t end)
      : pane_(pane), view_(pane.view()), terminal_(terminal), next_(top), end_(end) {}

  // Returns where in the pane the screen is, such as "3 of 120".
  std::string paint() { return pane_.isTable() ? paintTable() : paintPage(); }

 private:
  size_t room() const { return end_ - std::min(end_, next_); }

  void addLine(const ScreenText& text, Tone tone) {
    if (room() != 0) terminal_.put(next_++, 0, text, {tone});
  }

  // The last line says so if some are left out.
  void addAtMost(const std::vector<WrappedLine>& lines, size_t most) {
    const bool isCut = lines.size() > most && most > 1;
    for (size_t i = 0; i < std::min(lines.size(), most - (isCut ? 1 : 0)); ++i)
      addLine(lines[i].text, lines[i].tone);
    if (isCut) addLine(ScreenText("(i shows the rest)"), Tone::Quiet);
  }

  std::string paintPage() {
    if (view_.isContents && !pane_.showsContents()) {
      addLine(ScreenText("Contents are hidden, as they may be secrets. c shows them."),
              Tone::Plain);
      return "";
    }
    std::vector<WrappedLine> lines;
    for (const Paragraph& paragraph : view_.text) {
      if (pane_.passesFilter(paragraph.text)) addWrapped(paragraph, terminal_.width(), lines);
    }
    const size_t height = room();
    const size_t first = pane_.scrollWithin(height, lines.size());
    const size_t end = std::min(lines.size(), first + height);
    for (size_t i = first; i < end; ++i) addLine(lines[i].text, lines[i].tone);
    return lines.size() > height ? fmt::format("{}-{} of {}", first + 1, end, lines.size()) : "";
  }

  std::string paintTable() {
    std::vector<WrappedLine> above;
    for (const Paragraph& paragraph : view_.text) addWrapped(paragraph, terminal_.width(), above);
    const size_t linesForDetails = std::min(view_.linesForDetails, room() / 2);
    // The text gets two fifths of the room, and whatever the rows and their heading leave.
    const size_t shared = room() - linesForDetails;
    addAtMost(above, std::max(shared * 2 / 5, minus(shared, view_.rows.size() + 2)));
    if (!above.empty()) addLine({}, Tone::Plain);

    if (view_.rows.empty()) {
      if (above.empty()) addLine(ScreenText("There is nothing here."), Tone::Quiet);
      return "";
    }
    widths_ = fitColumns(pane_, terminal_.width());
    end_ -= linesForDetails;
    addHeadings();
    const size_t first = pane_.scrollWithin(room(), pane_.size());
    for (size_t position = first; position < pane_.size() && room() != 0; ++position)
      addRow(pane_[position], position == pane_.cursor());
    if (pane_.size() == 0) {
      addLine(ScreenText("  No row passes the filter."), Tone::Quiet);
      return "";
    }
    next_ = end_;
    end_ += linesForDetails;
    addDetails(*pane_.selected());
    return fmt::format("{} of {}", formatCount(pane_.cursor() + 1), formatCount(pane_.size()));
  }

  void addHeadings() {
    Row headings{.tone = Tone::Strong};
    for (const Column& column : view_.columns) headings.cells.push_back({column.title});
    if (const std::optional<size_t> column = pane_.sortColumn()) {
      headings.cells[*column].text +=
          pane_.isDescending() ? (showsUnicode() ? "↓" : "v") : (showsUnicode() ? "↑" : "^");
    }
    addRow(headings, false);
  }

  void addRow(const Row& row, bool isSelected) {
    if (room() == 0) return;
    const Style style{row.tone, isSelected};
    if (isSelected) {
      terminal_.fillRow(next_, style);
      terminal_.put(next_, 0, ScreenText(">"), style);
    }
    size_t left = kMargin;
    for (size_t i = 0; i < widths_.size(); ++i) {
      if (widths_[i] == 0) continue;
      const Column::Kind kind = view_.columns[i].kind;
      const ScreenText whole(row.cells[i].text);
      const ScreenText cell = kind == Column::Kind::Contents ? whole.cutAtEnd(widths_[i])
                                                             : whole.cutInMiddle(widths_[i]);
      const bool isNumber = kind == Column::Kind::Number || kind == Column::Kind::Bar;
      terminal_.put(next_, left + (isNumber ? widths_[i] - cell.width() : 0), cell, style);
      left += widths_[i];
      if (kind == Column::Kind::Bar) {
        const int64_t length =
            row.isRest ? 0 : std::max<int64_t>(0, row.cells[i].number.value_or(0));
        terminal_.put(next_, left + 1,
                      ScreenText(text::bar(length, pane_.longestBar(), kBarColumns)), style);
        left += 1 + kBarColumns;
      }
      left += kGap;
    }
    ++next_;
  }

  // The row's own details, or else its cells that were cut.
  void addDetails(const Row& row) {
    std::vector<WrappedLine> lines;
    for (const std::string& detail : row.details)
      lines.push_back({ScreenText(detail).cutInMiddle(terminal_.width()), Tone::Plain});
    std::string cut;
    for (size_t i = 0; i < widths_.size(); ++i) {
      if (pane_.isShown(i) && ScreenText(row.cells[i].text).width() > widths_[i])
        cut += (cut.empty() ? "" : "  ") + row.cells[i].text;
    }
    if (lines.empty())
      lines.push_back({ScreenText(cut).cutInMiddle(terminal_.width()), Tone::Quiet});
    addAtMost(lines, room());
  }

  Pane& pane_;
  const View& view_;
  Terminal& terminal_;
  size_t next_;
  size_t end_;
  std::vector<size_t> widths_;
};

// `right` is left out if it would take more than half of the row.
void putAtBothEnds(Terminal& terminal, size_t row, const ScreenText& left, ScreenText right,
                   Style style, bool keepsEnd) {
  if (right.width() + kGap > terminal.width() / 2) right = {};
  const size_t room = terminal.width() - (right.width() == 0 ? 0 : right.width() + kGap);
  terminal.put(row, 0, keepsEnd ? left.cutAtStart(room) : left.cutAtEnd(room), style);
  terminal.put(row, terminal.width() - right.width(), right, {Tone::Quiet, style.isReversed});
}

}  // namespace

void draw(const Screen& screen, Terminal& terminal) {
  constexpr size_t kTopRows = 3;
  terminal.beginFrame();
  terminal.fillRow(0, {.isReversed = true});
  putAtBothEnds(terminal, 0, ScreenText(screen.title), ScreenText(screen.remark),
                {.isReversed = true}, false);
  size_t left = 0;
  for (const TabLabel& tab : screen.tabs) {
    terminal.put(1, left, ScreenText(tab.text), tab.style);
    left += tab.text.size() + kGap;
  }

  const ScreenText whole(screen.status.text);
  std::vector<ScreenText> status = screen.isTyping
                                       ? std::vector{whole.cutAtStart(terminal.width() - 1)}
                                       : whole.wrapped(terminal.width());
  status.resize(std::min(status.size(), (terminal.height() + 2) / 3));
  const size_t statusRow = terminal.height() - status.size();

  std::string position;
  if (screen.pane != nullptr) {
    position = PanePainter(*screen.pane, terminal, kTopRows, statusRow).paint();
    if (!screen.pane->filter().empty())
      position = fmt::format("/{}  {}", screen.pane->filter(), position);
  }
  putAtBothEnds(terminal, 2, ScreenText(screen.path), ScreenText(position), {Tone::Strong}, true);
  for (size_t i = 0; i < status.size(); ++i)
    terminal.put(statusRow + i, 0, status[i], {screen.status.tone});
  terminal.endFrame(screen.isTyping);
}

View describeInFull(const Pane& pane) {
  const View& view = pane.view();
  View page{.place = "in full", .text = view.text, .isContents = view.isContents};
  const Row* const row = pane.selected();
  if (row == nullptr) return page;
  if (!page.text.empty()) page.text.emplace_back();
  page.text.push_back({"The selected row", Tone::Strong});
  for (size_t i = 0; i < view.columns.size(); ++i) {
    if (pane.isShown(i) && !row->cells[i].text.empty())
      page.text.push_back({fmt::format("{}: {}", view.columns[i].title, row->cells[i].text)});
  }
  for (const std::string& detail : row->details) page.text.push_back({detail});
  return page;
}

}  // namespace memwalk::explore
