#include <fmt/core.h>

#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/leaks/leaks_text.hpp"

namespace memwalk::explore {
namespace {

LeaksQuestion questionOfLeaks() { return {.byType = true, .withHanging = true}; }

Row rowOfLeak(const SharedLook& look, const LeakGroup& group) {
  const std::string name = text::labelled(group.type.value_or(""), group.guessed);
  Row row{.cells = {bytesCell(group.bytes + group.holds.value_or(Tally()).bytes),
                    countCell(group.blocks),
                    {group.kind},
                    {name}},
          .open =
              [look, name, group](const std::stop_token& stop) {
                View view = viewBlocksByHolder(
                    look, name, blocksOfLeak(look->analysis(), questionOfLeaks(), group, stop),
                    stop);
                for (std::string& line : describeFrames(group.stack.frames()))
                  addText(std::move(line), view);
                return view;
              },
          .details = describeFrames(group.stack.frames()),
          .tone = group.kind == kDefinite.name ? Tone::Bad : Tone::Plain};
  for (const Group& part : group.hanging) {
    row.details.push_back(fmt::format("  holds {}: {}", text::describe(part),
                                      text::labelled(part.key, part.guessed)));
  }
  return row;
}

}  // namespace

View viewLeaks(const SharedLook& look, const std::stop_token& /*stop*/) {
  constexpr size_t kLinesForStack = 7;
  const LeaksReport report = questionOfLeaks().answer(look->analysis());
  const bool hasStacks = look->analysis().stacks() != nullptr;
  View view{.place = "Leaks",
            .columns = {barColumn("total"), {"blocks"}, textColumn("kind"), textColumn("type")},
            .isSortedByBar = false,  // the worst kind comes first
            .linesForDetails = hasStacks ? kLinesForStack : 3};
  const text::LeakConclusion conclusion = text::conclusionOf(report);
  addText(fmt::format("Leak check: {}.", conclusion.text), view, conclusion.tone);
  if (report.tallyOf(kIndirect).blocks != 0)
    addText("The total of a definite leak includes the indirect ones that it holds.", view);
  for (const std::string& note : report.notes.value_or(std::vector<std::string>()))
    addText(note, view);
  if (!hasStacks && report.lost().blocks != 0)
    addText("To see where they were allocated, start the program with: memwalk run -- COMMAND",
            view);
  addCaveats(report, view);
  for (const LeakGroup& group : report.groups) view.rows.push_back(rowOfLeak(look, group));
  return view;
}

}  // namespace memwalk::explore
