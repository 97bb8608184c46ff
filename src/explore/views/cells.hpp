#pragma once

#include "explore/view.hpp"
#include "heap/type.hpp"

// What the views are made of.
namespace memwalk::explore {

// A figure that is not known gives an empty cell.
Cell bytesCell(std::optional<uint64_t> bytes);
Cell countCell(std::optional<uint64_t> count);
Cell changeCell(std::optional<int64_t> change, std::string (*format)(uint64_t));
Cell addressCell(Address address);

inline Column barColumn(std::string title) { return {std::move(title), Column::Kind::Bar}; }
inline Column textColumn(std::string title) { return {std::move(title), Column::Kind::Text}; }

// The last row of a table, which leads to `count` more.
Row restRow(const std::vector<Column>& columns, uint64_t count, Opener open);

std::string nameOfType(const Type& type);
// A line for each frame.
std::vector<std::string> describeFrames(std::span<const Frame> stack);

// Adds a paragraph, unless it is empty.
void addText(std::string text, View& view, Tone tone = Tone::Plain);
void addCaveats(const Caveats& caveats, View& view);

}  // namespace memwalk::explore
