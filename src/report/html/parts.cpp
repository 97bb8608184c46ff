#include "report/html/parts.hpp"

#include <fmt/core.h>

#include <cctype>

#include "base/frame_text.hpp"
#include "base/text.hpp"
#include "report/exports/profile.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {
namespace {

std::vector<StackLine> linesOf(std::span<const Frame> stack) {
  std::vector<StackLine> lines;
  for (const Frame& frame : withoutInterpreter(stack)) {
    StackLine& line = lines.emplace_back(StackLine{frameLabel(frame)});
    if (!frame.function) continue;
    line.place = frame.file ? fmt::format("{}:{}", baseName(*frame.file), frame.line.value_or(0))
                            : frame.module;
  }
  if (!stack.empty() && stack.back().cut) lines.push_back({"", "cut: its callers are unknown"});
  return lines;
}

}  // namespace

std::string headline(std::string conclusion) {
  if (conclusion.ends_with('.')) conclusion.pop_back();
  if (!conclusion.empty())
    conclusion[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(conclusion[0])));
  return conclusion;
}

Part section(std::string title, std::string_view explanation, std::vector<Part> parts) {
  return {.section = Section{std::move(title), std::string(explanation), std::move(parts)}};
}

Part paragraph(Tone tone, std::string text) {
  return {.paragraph = Paragraph{tone, std::move(text)}};
}

Part card(Tone tone, std::string text, std::vector<std::string> commands) {
  return {.card = Card{tone, std::move(text), std::move(commands)}};
}

Part table(Table table) {
  return table.rows.empty() && table.sums.empty() ? Part() : Part{.table = std::move(table)};
}

Part tableSection(std::string title, std::string_view explanation, Table rows) {
  if (rows.rows.empty() && rows.sums.empty()) return {};
  return section(std::move(title), explanation, {table(std::move(rows))});
}

std::string label(const std::string& name, bool guessed) {
  return text::labelled(shortened(name), guessed);
}

Cell number(std::optional<uint64_t> value) {
  return value ? Cell{.value = static_cast<double>(*value)} : Cell();
}
Cell change(int64_t value) { return {.value = static_cast<double>(value)}; }
Cell bar(double value, Colour colour) { return {.value = value, .colour = colour}; }

Column shareOf(uint64_t whole) { return {"share", CellKind::Share, static_cast<double>(whole)}; }

Cell withStack(std::string text, std::span<const Frame> stack) {
  Cell cell{std::move(text)};
  if (!stack.empty()) cell.stack = linesOf(stack);
  return cell;
}

std::string frameLabel(const Frame& frame) {
  return shortened(frame.function ? briefName(frame) : nameOfFrame(frame));
}

size_t FlameBuilder::add(size_t parent, const std::string& name, uint64_t bytes, bool isAlarming) {
  const size_t child = nodes_[parent].children.try_emplace(name, nodes_.size()).first->second;
  if (child == nodes_.size()) nodes_.push_back({.name = name, .isAlarming = isAlarming});
  nodes_[child].bytes += bytes;
  return child;
}

void FlameBuilder::addStack(std::span<const Frame> stack, uint64_t bytes) {
  size_t node = kRoot;
  const std::vector<Frame> frames = withoutInterpreter(stack);
  for (size_t frame = frames.size(); frame-- != 0;)
    node = add(node, frameLabel(frames[frame]), bytes);
}

Part FlameBuilder::finish() {
  if (nodes_[kRoot].bytes == 0) return {};
  uint64_t rest = nodes_[kRoot].bytes;
  for (const auto& [name, child] : nodes_[kRoot].children)
    rest -= std::min(rest, nodes_[child].bytes);
  add(kRoot, "others", rest);

  std::vector<FlameBox> boxes;
  // A saved report may have a stack of any depth, so this does not recurse.
  std::vector<std::pair<size_t, uint64_t>> pending = {{kRoot, 0}};
  while (!pending.empty()) {
    const auto [position, depth] = pending.back();
    pending.pop_back();
    const Node& node = nodes_[position];
    boxes.push_back(
        {node.name, depth, node.bytes, node.isAlarming ? std::optional(true) : std::nullopt});

    const auto firstChild = static_cast<ptrdiff_t>(pending.size());
    for (const auto& [name, child] : node.children) {
      if (nodes_[child].bytes != 0) pending.emplace_back(child, depth + 1);
    }
    // The last is taken first, so the largest ends up on the left. Equal ones keep the order of
    // adding.
    std::sort(pending.begin() + firstChild, pending.end(), [&](auto a, auto b) {
      return std::pair(nodes_[a.first].bytes, b.first) < std::pair(nodes_[b.first].bytes, a.first);
    });
  }
  return {.flame = std::move(boxes)};
}

}  // namespace memwalk::html
