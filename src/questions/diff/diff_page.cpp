#include <fmt/core.h>

#include "base/units.hpp"
#include "questions/diff/diff_text.hpp"
#include "report/html/parts.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {
namespace {

Table changeTable(std::span<const GroupChange> groups, std::string_view by) {
  const bool hasPages = std::ranges::any_of(
      groups, [](const GroupChange& group) { return group.residentAndSwapped() != 0; });
  Table rows{{{std::string(by)},
              {"change", CellKind::ChangeInBytes},
              {by == kByMapping ? "regions" : "blocks", CellKind::ChangeInCount}}};
  if (hasPages) rows.columns.push_back({"resident and swapped", CellKind::ChangeInBytes});
  const bool hasPrivate = std::ranges::any_of(
      groups, [](const GroupChange& group) { return group.own.value_or(0) != 0; });
  if (hasPrivate) rows.columns.push_back({"private", CellKind::ChangeInBytes});
  rows.columns.insert(rows.columns.end(),
                      {{"before", CellKind::Size}, {"after", CellKind::Size}, {"", CellKind::Bar}});

  for (const GroupChange& group : groups) {
    std::vector<Cell> row = {
        {label(group.key, group.guessed)}, change(group.bytes), change(group.blocks)};
    if (hasPages) row.push_back(change(group.residentAndSwapped()));
    if (hasPrivate) row.push_back(change(group.own.value_or(0)));
    row.insert(row.end(), {number(group.before.bytes), number(group.after.bytes),
                           bar(static_cast<double>(group.bytes),
                               group.bytes > 0 ? Colour::Growth : Colour::Shrinkage)});
    rows.rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

Page pageOf(const DiffReport& report, RowLimit& limit) {
  Page page{text::nameOf(report.before) + " to " + text::nameOf(report.after),
            headline(text::describeChange(report))};
  if (const std::string growth = text::describePageGrowth(report); !growth.empty())
    page.parts.push_back(card(Tone::Caution, growth));

  const std::span<const GroupChange> groups = limit.first(report.groups);
  if (!groups.empty() && groups.front().bytes > 0) {
    const GroupChange& most = groups.front();
    page.parts.push_back(
        card(Tone::Alarm, fmt::format("{} grew the most, by {}.", label(most.key, most.guessed),
                                      formatBytes(most.bytes))));
  }
  const bool hasGuesses = std::ranges::any_of(groups, &GroupChange::guessed);
  page.parts.push_back(tableSection("By " + report.by, hasGuesses ? text::kAboutGuesses : "",
                                    changeTable(groups, report.by)));
  if (report.outside)
    page.parts.push_back(tableSection("Outside the heaps' blocks", "",
                                      changeTable(limit.first(*report.outside), kByMapping)));
  return page;
}

}  // namespace memwalk::html
