#include <fmt/core.h>

#include "base/units.hpp"
#include "questions/diff/diff_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

using Changes = std::vector<const GroupChange*>;

// Those that grew and those that shrank, each with the greatest change first.
std::pair<Changes, Changes> splitChanges(const std::vector<GroupChange>& groups) {
  Changes grown;
  Changes shrunk;
  for (const GroupChange& group : groups) {
    const bool hasGrown = group.growth() != 0 ? group.growth() > 0 : group.blocks >= 0;
    (hasGrown ? grown : shrunk).push_back(&group);
  }
  std::ranges::reverse(shrunk);
  return {std::move(grown), std::move(shrunk)};
}

// Makes the tables of one list. They have the same columns, and their bars have the same scale.
class ChangeTables {
 public:
  ChangeTables(const std::vector<GroupChange>& groups, std::string_view by) : by_(by) {
    columns_ = {{by_},
                {by == kByMapping ? "reserved" : "bytes", CellKind::ChangeInBytes},
                {by == kByMapping ? "regions" : "blocks", CellKind::ChangeInCount}};
    for (const auto& each :
         {std::pair("resident", &GroupChange::resident), std::pair("private", &GroupChange::own),
          std::pair("swapped", &GroupChange::swapped)}) {
      if (std::ranges::all_of(
              groups,
              [&](const GroupChange& group) { return (group.*each.second).value_or(0) == 0; }) &&
          (each.second != &GroupChange::resident || by != kByMapping))
        continue;
      columns_.push_back({each.first, CellKind::ChangeInBytes});
      pageFigures_.push_back(each.second);
    }
    double greatest = 0;
    for (const GroupChange& group : groups)
      greatest = std::max(greatest, std::abs(static_cast<double>(group.growth())));
    columns_.insert(
        columns_.end(),
        {{"before", CellKind::Size}, {"now", CellKind::Size}, {"", CellKind::Bar, greatest}});
  }

  Part sectionOf(std::string title, const Changes& changes, RowLimit& limit) const {
    Table rows{columns_};
    for (const GroupChange* group : limit.first(changes))
      rows.rows.push_back(cellsOf(*group, label(labelOfGroup(group->key, group->guessed, by_))));
    const auto cut = std::span(changes).subspan(rows.rows.size());
    if (!cut.empty())
      rows.sums.push_back(cellsOf(sumOf(cut), counted(cut.size(), "smaller change")));
    return tableSection(std::move(title), "", std::move(rows));
  }

 private:
  GroupChange sumOf(std::span<const GroupChange* const> changes) const {
    GroupChange sum;
    for (const GroupChange* group : changes) {
      sum.bytes = addChanges(sum.bytes, group->bytes);
      sum.blocks = addChanges(sum.blocks, group->blocks);
      sum.before += group->before;
      sum.after += group->after;
      for (const auto figure : pageFigures_) sum.*figure = addChanges(sum.*figure, group->*figure);
    }
    return sum;
  }

  std::vector<Cell> cellsOf(const GroupChange& group, std::string name) const {
    std::vector<Cell> row = {{std::move(name)}, change(group.bytes), change(group.blocks)};
    for (const auto figure : pageFigures_)
      row.push_back(group.*figure ? change(*(group.*figure)) : Cell{""});
    row.insert(row.end(), {number(group.before.bytes), number(group.after.bytes),
                           bar(static_cast<double>(group.growth()),
                               group.growth() > 0 ? Colour::Growth : Colour::Shrinkage)});
    return row;
  }

  std::string by_;
  std::vector<Column> columns_;
  std::vector<std::optional<int64_t> GroupChange::*> pageFigures_;
};

// Names the group that grew the most, and the one that shrank the most.
Part extremesCard(const Changes& grown, const Changes& shrunk, std::string_view by) {
  std::string text;
  for (const Changes* changes : {&grown, &shrunk}) {
    if (changes->empty() || changes->front()->growth() == 0) continue;
    const GroupChange& most = *changes->front();
    const auto bytes = static_cast<uint64_t>(most.growth());
    text += fmt::format("{}{} {} the most, by {}.", text.empty() ? "" : "\n",
                        label(labelOfGroup(most.key, most.guessed, by)),
                        changes == &grown ? "grew" : "shrank",
                        formatBytes(changes == &grown ? bytes : 0 - bytes));
  }
  return text.empty() ? Part() : card(Tone::Plain, std::move(text));
}

}  // namespace

Page pageOf(const DiffReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  const auto [grown, shrunk] = splitChanges(report.groups);
  const ChangeTables tables(report.groups, report.by);
  draft.addBefore(text::kChangesCaption, extremesCard(grown, shrunk, report.by));
  draft.addBefore(text::kChangesCaption, tables.sectionOf("What grew", grown, limit));
  draft.replace(text::kChangesCaption, tables.sectionOf("What shrank", shrunk, limit));
  if (report.outside) {
    const auto [grownOutside, shrunkOutside] = splitChanges(*report.outside);
    const ChangeTables outside(*report.outside, kByMapping);
    draft.take(text::kOutsideCaption);
    draft.add(outside.sectionOf("Outside the heaps' blocks, these grew", grownOutside, limit));
    draft.add(outside.sectionOf("Outside the heaps' blocks, these shrank", shrunkOutside, limit));
  }
  return std::move(draft).finish();
}

}  // namespace memwalk::html
