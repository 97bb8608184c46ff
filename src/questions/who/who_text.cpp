#include <fmt/core.h>

#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/who/who_report.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualReferrers = 8;

std::string describeStep(const WhoStep& step) {
  return labelled(step.name, step.guessed) +
         (step.count > 1 ? " x " + formatCount(step.count) : "");
}

std::string describePointer(const WhoStep& step) {
  if (step.fieldName && step.count == 1) return *step.fieldName;
  if (!step.pointer) return "";
  if (!step.address) return "at " + hex(*step.pointer);
  return step.count > 1 ? "" : fmt::format("at +{}", *step.pointer - *step.address);
}

Table tableOf(std::string title, std::span<const WhoStep> steps) {
  Table table{{left(std::move(title)), left("block"), left("pointer")}};
  for (const WhoStep& step : steps) {
    table.rows.push_back(
        {describeStep(step), step.address ? hex(*step.address) : "", describePointer(step)});
  }
  return table;
}

void writeInstances(const WhoReport& report, Page& page) {
  const std::span<const Group> holders = report.holders.empty() ? report.roots : report.holders;
  Table table{{left("held by"), {"blocks"}, {"bytes"}}};
  for (const Group& holder : holders.first(page.shown(holders.size(), kUsualReferrers)))
    table.rows.push_back({holder.key, formatCount(holder.blocks), formatBytes(holder.bytes)});
  page.table(table);
  page.paragraph(fmt::format("One of them is at {}.", hex(report.block->address)));
}

void writeReachability(const WhoBlock& block, Page& page) {
  const std::string kept = block.retainedBlocks <= 1
                               ? "It keeps no other block alive."
                               : fmt::format("It retains {}, itself included.",
                                             describe({block.retainedBlocks, block.retained}));
  if (block.state == "reachable") return page.paragraph(kept);
  page.paragraph(
      fmt::format("{} {}",
                  block.state == "lost"      ? "It is lost: no root leads to it."
                  : block.state == "garbage" ? "It is garbage, and awaits collection."
                                             : "Only a pointer into a block leads to it.",
                  kept),
      block.state == "lost" ? Tone::Bad : Tone::Plain);
}

std::string describeField(const WhoField& field) {
  std::string text = field.elements ? counted(*field.elements, "element") : "";
  if (field.target && !field.elements) text = *field.target ? hex(*field.target) : "null";
  if (field.value) return field.elements || text.empty() ? *field.value : text + " " + *field.value;
  return field.targetType && !field.elements ? fmt::format("{} ({})", text, *field.targetType)
                                             : text;
}

void writeFields(std::span<const WhoField> fields, Page& page) {
  constexpr size_t kUsualFields = 24;
  constexpr size_t kWidestType = 30;
  Table table{{{"at"}, left("field"), left("type"), left("")}};
  for (const WhoField& field : fields.first(page.shown(fields.size(), kUsualFields))) {
    table.rows.push_back({fmt::format("+{}", field.offset), field.name,
                          shortened(printable(field.type), kWidestType), describeField(field)});
  }
  if (table.rows.size() < fields.size())
    table.rows.push_back({"", fmt::format("and {} more", fields.size() - table.rows.size())});
  page.table(table);
}

void writeHexDump(std::string_view digits, Page& page) {
  constexpr size_t kRowBytes = 16;
  std::vector<std::string> rows;
  for (size_t first = 0; 2 * first < digits.size(); first += kRowBytes) {
    std::string numbers;
    std::string characters;
    for (size_t at = first; at < std::min(first + kRowBytes, digits.size() / 2); ++at) {
      const uint64_t byte = parseNumber(digits.substr(2 * at, 2), 16).value_or(0);
      numbers += fmt::format("{}{:02x}", at % 8 == 0 ? "  " : " ", byte);
      characters += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    }
    rows.push_back(fmt::format("{:04x}{:50}  {}", first, numbers, characters));
  }
  page.lines(rows, Tone::Quiet);
}

void writeOrigin(const WhoBlock& block, const TargetInfo& target, Page& page) {
  constexpr size_t kUsualOriginFrames = 16;
  if (!block.requested) return;
  Table table{{left(fmt::format(
      "{} from {}{}, in", counted(*block.requested, "byte"), block.call.value_or("malloc"),
      block.ageNanoseconds ? " " + describeWhen(*block.ageNanoseconds, target) : ""))}};
  for (std::string& line : describeStack(block.stack, kUsualOriginFrames, page))
    table.rows.push_back({std::move(line)});
  page.table(table);
}

}  // namespace

void write(const WhoReport& report, Page& page) {
  page.begin(report, report.what);
  if (!report.block) return page.end(report);
  if (report.instances) writeInstances(report, page);
  writeReachability(*report.block, page);
  if (!report.block->holder.empty() && report.path.size() > 1 && report.block->state == "reachable")
    page.paragraph(fmt::format("It is held by {}.", report.block->holder));
  if (report.block->fields) {
    writeFields(*report.block->fields, page);
  } else if (report.block->hexadecimal) {
    writeHexDump(*report.block->hexadecimal, page);
  } else if (report.block->contents) {
    page.lines({"It begins: " + *report.block->contents}, Tone::Quiet);
  }
  writeOrigin(*report.block, report.target, page);
  page.table(tableOf("shortest path", report.path));

  const auto shown =
      std::span(report.referrers).first(page.shown(report.referrers.size(), kUsualReferrers));
  Table referrers = tableOf("pointed at by", shown);
  if (report.referrerCount > shown.size())
    referrers.rows.push_back(
        {fmt::format("and {} more", formatCount(report.referrerCount - shown.size()))});
  page.table(referrers);

  const auto isGuess = std::mem_fn(&WhoStep::guessed);
  if (std::any_of(report.path.begin(), report.path.end(), isGuess) ||
      std::any_of(shown.begin(), shown.end(), isGuess)) {
    page.explainGuesses();
  }
  page.end(report);
}

}  // namespace memwalk::text
