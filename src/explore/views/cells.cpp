#include "explore/views/cells.hpp"

#include <fmt/core.h>

#include <sstream>

#include "base/units.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::explore {

Cell bytesCell(std::optional<uint64_t> bytes) {
  return bytes ? Cell{formatBytes(*bytes), *bytes} : Cell();
}

Cell countCell(std::optional<uint64_t> count) {
  return count ? Cell{formatCount(*count), *count} : Cell();
}

Cell changeCell(std::optional<int64_t> change, std::string (*format)(uint64_t)) {
  if (!change) return {};
  return {*change == 0 ? "0" : (*change > 0 ? "+" : "-") + format(std::abs(*change)), change};
}

// Flipping the top bit keeps the order of addresses among signed numbers.
Cell addressCell(Address address) { return {hex(address), address.value ^ uint64_t{1} << 63}; }

Row restRow(const std::vector<Column>& columns, uint64_t count, Opener open) {
  Row row{std::vector<Cell>(columns.size()), std::move(open), {}, Tone::Strong, {}, true};
  const auto text = std::ranges::find(columns, Column::Kind::Text, &Column::kind);
  row.cells.at(text - columns.begin()).text = fmt::format("({} more)", formatCount(count));
  return row;
}

std::string nameOfType(const Type& type) { return text::labelled(type.fullName(), type.guessed); }

std::vector<std::string> describeFrames(std::span<const Frame> stack) {
  const Presentation presentation;
  std::ostringstream unused;
  return text::describeStack(stack, SIZE_MAX, text::Page(presentation, unused), "  from ");
}

void addText(std::string text, View& view, Tone tone) {
  if (!text.empty()) view.text.push_back({std::move(text), tone});
}

void addCaveats(const Caveats& caveats, View& view) {
  for (const Warning& warning : caveats.warnings)
    addText((caveats.complete ? "Note: " : "Incomplete: ") + warning.text, view, Tone::Warning);
}

}  // namespace memwalk::explore
