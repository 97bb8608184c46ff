#include "questions/heap/heap_page.hpp"

#include "base/units.hpp"
#include "questions/heap/captions.hpp"
#include "questions/heap/heap_report.hpp"
#include "questions/heap/history_page.hpp"
#include "questions/heap/holders_page.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

Part blocksSection(const BlockStream& blocks, RowLimit& limit) {
  Table rows{{{"address", CellKind::Address},
              {"bytes", CellKind::Count},
              {"state", CellKind::Word},
              {"list", CellKind::Word},
              {"zone"}}};
  blocks([&](const BlockRow& block) {
    if (limit.shown(rows.rows.size() + 1) == rows.rows.size()) return false;
    rows.rows.push_back({{hex(block.address)},
                         number(block.bytes),
                         {block.list ? "free" : "used"},
                         {std::string(block.list.value_or(""))},
                         {label(std::string(block.zone))}});
    return true;
  });
  return tableSection("Blocks", "", std::move(rows));
}

void addGroups(const HeapReport& report, Tally used, RowLimit& limit, Draft& draft) {
  if (report.retainers) {
    draft.replace(kRetainersCaption, holderTreeSection(*report.retainers, used, limit));
    draft.add(holderFlameSection(*report.retainers, used.bytes, limit));
  } else if (report.by == "stack") {
    draft.addBefore(kLiveStacksCaption, stackFlameSection(limit.first(report.groups), used.bytes));
  } else if (report.by != "size" && report.by != "zone") {
    draft.replace(kGroupsCaption, tableSection("By " + report.by, "",
                                               groupTable(report.groups, report.by, used, limit)));
  }
}

}  // namespace

Table groupTable(const std::vector<Group>& groups, const std::string& by, Tally used,
                 RowLimit& limit) {
  Table rows{{{by}, {"in use", CellKind::Size}, {"blocks", CellKind::Count}, shareOf(used.bytes)}};
  const auto cellsOf = [](Cell name, Tally tally, Colour colour) {
    return std::vector{std::move(name), number(tally.bytes), number(tally.blocks),
                       bar(static_cast<double>(tally.bytes), colour)};
  };
  Tally listed;
  for (const Group& group : limit.first(groups)) {
    if (group.blocks == 0 && group.bytes == 0) continue;  // a stack whose blocks were all freed
    Cell name =
        withStack(label(group.key, group.isKeyGuessed()), group.stack.value_or(Stack()).frames());
    name.contents = group.contents;
    if (group.error.value_or(0) != 0) name.note = "estimated, to ±" + formatBytes(*group.error);
    rows.rows.push_back(cellsOf(std::move(name), group, Colour::Used));
    listed += group;
  }
  if (listed.blocks < used.blocks && listed.bytes <= used.bytes)
    rows.sums.push_back(cellsOf({"others"}, used - listed, Colour::Other));
  return rows;
}

Part stackFlameSection(std::span<const Group> groups, uint64_t usedBytes) {
  FlameBuilder flame(usedBytes);
  for (const Group& group : groups) {
    if (group.stack) flame.addStack(group.stack->frames(), group.bytes);
  }
  return section("Where it was allocated",
                 "Callers are above, and each box is as wide as what is still in use.",
                 {flame.finish()});
}

Page pageOf(const HeapReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  if (report.used) {
    addGroups(report, *report.used, limit, draft);
    addHistory(report, limit, draft);
  }
  if (report.blocks) draft.add(blocksSection(report.blocks, limit));
  return std::move(draft).finish();
}

}  // namespace memwalk::html
