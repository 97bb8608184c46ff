#include "explore/pane.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/saturating.hpp"
#include "base/text.hpp"
#include "explore/terminal/screen_text.hpp"
#include "explore/views/cells.hpp"

namespace memwalk::explore {

Pane::Pane(View view) : view_(std::move(view)) {
  const std::vector<Column>& columns = view_.columns;
  const size_t bar = std::ranges::find(columns, Column::Kind::Bar, &Column::kind) - columns.begin();
  for (Row& row : view_.rows) row.cells.resize(columns.size());
  if (bar < columns.size() && view_.isSortedByBar) {
    sortColumn_ = bar;
    isDescending_ = true;
    std::ranges::stable_sort(view_.rows, std::greater(), [&](const Row& row) {
      return std::pair(!row.isRest, row.cells[bar].number);
    });
  }
  foldLongTail();

  widths_.resize(columns.size());
  for (const Row& row : view_.rows) {
    std::string words;
    for (size_t column = 0; column < columns.size(); ++column) {
      const Cell& cell = row.cells[column];
      widths_[column] = std::max(widths_[column], ScreenText(cell.text).width());
      if (columns[column].kind != Column::Kind::Contents) words += cell.text + '\n';
      if (column == bar && !row.isRest)
        longestBar_ = std::max(longestBar_, std::abs(cell.number.value_or(0)));
    }
    for (const std::string& detail : row.details) words += detail + '\n';
    searched_.push_back(lowercase(words));
  }
  for (size_t column = 0; column < columns.size(); ++column) {
    if (widths_[column] != 0 || columns[column].kind != Column::Kind::Text)
      widths_[column] = std::max(widths_[column], columns[column].title.size() + 1);  // and a mark
  }
  sort();
}

// So that filtering and sorting are always quick, a last row leads to what is past a limit.
void Pane::foldLongTail() {
  constexpr size_t kMostRows = 20'000;
  if (view_.rows.size() <= kMostRows) return;
  const auto tail = std::make_shared<View>(View{.place = "more", .columns = view_.columns});
  tail->rows.assign(std::move_iterator(view_.rows.begin() + kMostRows),
                    std::move_iterator(view_.rows.end()));
  view_.rows.resize(kMostRows);
  view_.rows.push_back(restRow(view_.columns, tail->rows.size(),
                               [tail](const std::stop_token& /*stop*/) { return *tail; }));
}

void Pane::move(int64_t lines) {
  const int64_t last = isTable() ? static_cast<int64_t>(size()) - 1 : INT32_MAX;
  cursor_ = std::max<int64_t>(0, std::min(last, static_cast<int64_t>(cursor_) + lines));
}

size_t Pane::scrollWithin(size_t height, size_t count) {
  height_ = std::max<size_t>(1, height);
  const size_t lastTop = minus(count, height_);
  if (!isTable()) return cursor_ = std::min(cursor_, lastTop);
  top_ = std::clamp(top_, cursor_ + 1 - std::min(cursor_ + 1, height_), cursor_);
  return top_ = std::min(top_, lastTop);
}

void Pane::setFilter(std::string filter) {
  const Row* const before = selected();
  filter_ = std::move(filter);
  applyFilter();
  // A filter that is cleared leaves the cursor on the row that it found.
  cursor_ = 0;
  for (size_t position = 0; filter_.empty() && position < size(); ++position) {
    if (&(*this)[position] == before) cursor_ = position;
  }
}

bool Pane::passesFilter(std::string_view text) const {
  return lowercase(text).find(lowercase(filter_)) != std::string::npos;
}

void Pane::showContents(bool shows) {
  if (std::exchange(showsContents_, shows) == shows) return;
  if (sortColumn_ && !isShown(*sortColumn_)) {
    sortColumn_.reset();
    isDescending_ = false;
    sort();
  } else {
    applyFilter();
  }
}

void Pane::sortByNextColumn() {
  if (!isTable()) return;
  size_t column = sortColumn_.value_or(SIZE_MAX);
  do {
    column = (column + 1) % view_.columns.size();
  } while (!isShown(column));
  const Column::Kind kind = view_.columns[column].kind;
  sortColumn_ = column;
  isDescending_ = kind == Column::Kind::Number || kind == Column::Kind::Bar;
  sort();
}

void Pane::reverseOrder() {
  isDescending_ = !isDescending_;
  sort();
}

void Pane::sort() {
  sorted_.resize(view_.rows.size());
  std::iota(sorted_.begin(), sorted_.end(), 0);
  const bool hasRest = !view_.rows.empty() && view_.rows.back().isRest;
  const auto isLess = [&](uint32_t a, uint32_t b) {
    if (!sortColumn_) return a < b;
    const Cell& first = view_.rows[a].cells[*sortColumn_];
    const Cell& second = view_.rows[b].cells[*sortColumn_];
    return first.number || second.number ? first.number < second.number : first.text < second.text;
  };
  std::stable_sort(sorted_.begin(), sorted_.end() - (hasRest ? 1 : 0), [&](uint32_t a, uint32_t b) {
    return isDescending_ ? isLess(b, a) : isLess(a, b);
  });
  cursor_ = 0;
  applyFilter();
}

void Pane::applyFilter() {
  const std::string wanted = lowercase(filter_);
  const auto contents = std::ranges::find(view_.columns, Column::Kind::Contents, &Column::kind);
  const bool searchesContents = showsContents_ && contents != view_.columns.end();
  shown_.clear();
  for (const uint32_t number : sorted_) {
    const Row& row = view_.rows[number];
    if (row.isRest || searched_[number].find(wanted) != std::string::npos ||
        (searchesContents && passesFilter(row.cells[contents - view_.columns.begin()].text)))
      shown_.push_back(number);
  }
  // What matches may be behind any row that leads to more, so those stay, but after the matches.
  if (!filter_.empty())
    std::stable_partition(shown_.begin(), shown_.end(),
                          [&](uint32_t row) { return !view_.rows[row].isRest; });
  move(0);
}

}  // namespace memwalk::explore
