#include <fmt/core.h>

#include "base/units.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/diff/diff_text.hpp"

namespace memwalk::explore {

View viewGrowth(const SharedLook& look, const std::stop_token& /*stop*/) {
  View view{.place = "Growth"};
  if (!look->growth()) {
    addText(look->isLive() ? "r takes a new look, and this view then shows what grew."
                           : "Only a running process can be looked at again. To compare two files, "
                             "run: memwalk diff BEFORE AFTER",
            view);
    return view;
  }
  const DiffReport& report = look->growth()->report;
  view.columns = {barColumn("grew"), {"blocks"}, {"now"}, textColumn(report.by)};
  addText(fmt::format("In {}, {} {}", formatDuration(look->growth()->interval),
                      text::describeChange(report), text::describePageGrowth(report)),
          view, Tone::Strong);
  addCaveats(report, view);
  for (const GroupChange& group : report.groups) {
    const std::string name = labelOfGroup(group.key, group.guessed, report.by);
    Row& row = view.rows.emplace_back(Row{{changeCell(group.bytes, formatBytes),
                                           changeCell(group.blocks, formatCount),
                                           bytesCell(group.after.bytes),
                                           {name}}});
    if (report.by == kByMapping || group.after.blocks == 0) continue;
    row.open = [look, name, by = report.by, key = group.key](const std::stop_token& stop) {
      return viewBlocksByHolder(look, name, blocksOfGroup(look->analysis(), by, key, stop), stop);
    };
  }
  for (const GroupChange& group : report.outside.value_or(std::vector<GroupChange>())) {
    Row& row = view.rows.emplace_back(Row{{changeCell(group.growth(), formatBytes),
                                           {},
                                           bytesCell(group.after.bytes),
                                           {"(in the map) " + group.key}}});
    row.details = {fmt::format("Reserved: {}. Resident: {}.",
                               changeCell(group.bytes, formatBytes).text,
                               changeCell(group.resident.value_or(0), formatBytes).text)};
  }
  return view;
}

}  // namespace memwalk::explore
