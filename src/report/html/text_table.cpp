#include "report/html/text_table.hpp"

#include <charconv>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {
namespace {

using TextRow = std::vector<std::string>;

std::string_view cellAt(const TextRow& row, size_t column) {
  return column < row.size() ? row[column] : std::string_view();
}

bool isLeft(const text::Column& column) { return column.align == text::Column::Align::Left; }

// What to sort a figure by, such as "1.5 MiB ±2 KiB", "9,120", "26 ms" or "40%".
double valueOfFigure(std::string_view shown) {
  std::string figure(shown.substr(0, shown.find(" ±")));
  std::erase(figure, ',');
  if (const auto size = parseSize(figure)) return static_cast<double>(*size);
  if (const auto time = parseDuration(figure)) return static_cast<double>(time->count());
  double value = 0;
  std::from_chars(figure.data(), figure.data() + figure.size(), value, std::chars_format::fixed);
  return value;
}

// text::bar draws with the characters from U+2588, a full block, to U+258F, an eighth of one.
// Unset for any other text.
std::optional<double> eighthsOfBar(std::string_view bar) {
  double eighths = 0;
  for (; !bar.empty(); bar.remove_prefix(3)) {
    if (bar.size() < 3 || bar.substr(0, 3) < "█" || bar.substr(0, 3) > "▏") return std::nullopt;
    eighths += 0x90 - static_cast<unsigned char>(bar[2]);
  }
  return eighths;
}

// Unset if all its cells are empty.
std::optional<Column> columnOf(const text::Table& table, size_t at) {
  constexpr double kEighthsOfWidestBar = 8 * 36;
  bool isEmpty = true;
  bool hasOnlyBars = true;
  bool hasOnlyAddresses = true;
  for (const auto* rows : {&table.rows, &table.sums}) {
    for (const TextRow& row : *rows) {
      const std::string_view cell = cellAt(row, at);
      if (cell.empty()) continue;
      isEmpty = false;
      hasOnlyBars = hasOnlyBars && eighthsOfBar(cell);
      hasOnlyAddresses =
          hasOnlyAddresses && cell.starts_with("0x") && parseNumber(cell.substr(2), 16);
    }
  }
  const text::Column& column = table.columns[at];
  if (isEmpty) return std::nullopt;
  if (!isLeft(column)) return Column{column.title, CellKind::Number};
  if (hasOnlyBars && column.title.empty()) return Column{"", CellKind::Bar, kEighthsOfWidestBar};
  return Column{column.title, hasOnlyAddresses ? CellKind::Address : CellKind::Text};
}

Cell cellOf(std::string_view text, CellKind kind) {
  if (text.empty()) return {""};
  if (kind == CellKind::Bar) return bar(eighthsOfBar(text).value_or(0));
  if (kind == CellKind::Number) return {std::string(text), valueOfFigure(text)};
  return {shortened(trimmed(text))};
}

class TableConverter {
 public:
  explicit TableConverter(const text::Table& table) : last_(table.columns.size() - 1) {
    for (size_t at = 0; at <= last_; ++at) {
      std::optional<Column> column = columnOf(table, at);
      if (!column) continue;
      // A terminal has long names last, so that they do not push the figures aside.
      const bool leads = at == last_ && !isLeft(table.columns.front()) && !column->title.empty() &&
                         column->kind == CellKind::Text;
      sources_.insert(leads ? sources_.begin() : sources_.end(), at);
      result_.columns.insert(leads ? result_.columns.begin() : result_.columns.end(), *column);
    }
    for (const TextRow& row : table.rows) addRow(row);
    for (const TextRow& row : table.sums) result_.sums.push_back(cellsOf(row));
  }

  Table finish() && { return std::move(result_); }

 private:
  std::vector<Cell> cellsOf(const TextRow& row) const {
    std::vector<Cell> cells;
    cells.reserve(sources_.size());
    for (const size_t source : sources_)
      cells.push_back(cellOf(cellAt(row, source), result_.columns[cells.size()].kind));
    return cells;
  }

  // An indented row with no figures, such as a frame of a stack, is folded under the row above.
  void addRow(const TextRow& row) {
    if (sources_.empty()) return;
    const std::string_view name = cellAt(row, last_);
    if (!name.starts_with("  ") || result_.rows.empty())
      return result_.rows.push_back(cellsOf(row));
    if (std::all_of(row.begin(), row.end() - 1, std::mem_fn(&std::string::empty))) {
      auto& stack = result_.rows.back().front().stack;
      (stack ? *stack : stack.emplace()).push_back({shortened(trimmed(name))});
    } else {
      result_.rows.emplace_back(cellsOf(row)).front().depth = 1;
    }
  }

  size_t last_;
  std::vector<size_t> sources_;  // for each column of the result, that of the text's table
  Table result_;
};

}  // namespace

Part partOfTable(const text::Table& table) {
  if (!std::ranges::all_of(table.columns, isLeft)) return {.table = TableConverter(table).finish()};
  std::vector<StackLine> lines;
  lines.reserve(table.rows.size());
  for (const TextRow& row : table.rows)
    lines.push_back({shortened(cellAt(row, 0)), shortened(cellAt(row, 1))});
  return {.stack = std::move(lines)};
}

std::string captionOf(const text::Table& table) {
  std::string caption;
  for (const text::Column& column : table.columns) {
    if (isLeft(column) && !column.title.empty()) caption = column.title;
  }
  return headline(shortened(caption));
}

}  // namespace memwalk::html
