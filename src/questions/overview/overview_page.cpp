#include <utility>

#include "base/page_size.hpp"
#include "questions/heap/heap_page.hpp"
#include "questions/heap/holders_page.hpp"
#include "questions/map/map_page.hpp"
#include "questions/map/map_text.hpp"
#include "questions/map/processes_text.hpp"
#include "questions/map/slices.hpp"
#include "questions/overview/overview_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

// In the order of pageLegend().
enum class PageState { Used, PartlyFree, Pinned, Free, Returned };

std::vector<LegendKey> pageLegend() {
  return {{Colour::Used, "in use"},
          {Colour::Partly, "partly free"},
          {Colour::Pinned, "mostly free, but pinned"},
          {Colour::Free, "free"},
          {Colour::Returned, "not resident"}};
}

PageState stateOfCell(const PageMap& map, size_t cell) {
  constexpr int kEighths = 8;
  const int resident =
      map.resident && cell < map.resident->size() ? (*map.resident)[cell] - '0' : kEighths;
  const int used = map.used[cell] - '0';
  if (resident == 0) return PageState::Returned;
  if (used == 0) return PageState::Free;
  if (10 * used > 8 * resident) return PageState::Used;
  return 2 * used >= resident ? PageState::PartlyFree : PageState::Pinned;
}

Part pagesSection(const std::vector<PageMap>& maps) {
  if (maps.empty()) return {};
  std::vector<Part> parts = {{.legend = pageLegend()}};
  for (const PageMap& map : maps) {
    Grid grid{.title = map.zone,
              .cellBytes = map.pagesPerCell * kSmallestPageBytes,
              .keys = pageLegend()};
    for (size_t cell = 0; cell < map.used.size(); ++cell)
      grid.cells += static_cast<char>('0' + static_cast<int>(stateOfCell(map, cell)));
    parts.push_back({.grid = std::move(grid)});
  }
  return section(
      "The heaps, page by page",
      "One live block keeps its whole page resident. Many pinned pages mean fragmentation.",
      std::move(parts));
}

Part holdersSection(const std::vector<HolderReport>& holders, RowLimit& limit) {
  uint64_t total = 0;
  std::vector<const HolderReport*> named;
  for (const HolderReport& holder : holders) {
    total += holder.bytes;
    if (!holder.isSumOfOthers()) named.push_back(&holder);
  }
  Table rows{{{"holder"},
              {"type"},
              {"objects", CellKind::Count},
              {"held", CellKind::Size},
              {"shared", CellKind::Size},
              shareOf(total)}};
  uint64_t rest = total;
  for (const HolderReport* holder : limit.first(named)) {
    rows.rows.push_back({{label(text::nameOfHolder(*holder, holders))},
                         {.text = label(holder->type.value_or(""), holder->guessed) +
                                  (holder->isMixed ? " etc." : ""),
                          .note = text::describeShared(*holder)},
                         holder->objects ? number(holder->objects) : Cell{""},
                         number(holder->bytes),
                         holder->shared ? number(holder->shared) : Cell{""},
                         bar(static_cast<double>(holder->bytes))});
    rest -= holder->bytes;
  }
  if (rest != 0) {
    rows.sums.push_back({{std::string(kOtherHolders)},
                         {""},
                         {""},
                         number(rest),
                         {""},
                         bar(static_cast<double>(rest), Colour::Other)});
  }
  return tableSection(
      std::string(text::kHoldersCaption),
      "Each byte is in one row. Shared is what would stay alive if that holder let go.",
      std::move(rows));
}

void addCharts(const OverviewCharts& charts, Tally used, RowLimit& limit, Draft& draft) {
  draft.add(pagesSection(charts.pageMaps));
  if (!charts.retainers.empty()) draft.add(holderFlameSection(charts.retainers, used.bytes, limit));
  if (!charts.stacks.empty()) {
    Part stacks = stackFlameSection(limit.first(charts.stacks), used.bytes);
    stacks.section->parts.push_back(table(groupTable(charts.stacks, "stack", used, limit)));
    draft.add(std::move(stacks));
  }
  draft.add(tableSection("What it is", text::kAboutGuesses,
                         groupTable(charts.types, "type", used, limit)));
}

Tally blocksInUse(const OverviewReport& report) {
  Tally used;
  for (const OwnerReport& owner : report.owners) used += owner.heap ? owner.heap->used : Tally();
  return used;
}

// The text opens with these, as they can be said before the pause. The page has the causes first.
void addOpening(const OverviewReport& report, RowLimit& limit, Draft& draft) {
  Draft opening(limit, [&](text::Page& page) { text::writeOpening(report, page); });
  draft.page.subject = opening.page.subject;
  draft.page.headline = opening.page.headline;
  if (report.processes)
    opening.replace(kProcessesCaption, processesSection(*report.processes, report.outlier, limit));
  if (!opening.page.parts.empty())
    draft.add(section("Its size", "", std::move(opening.page.parts)));
}

}  // namespace

Page pageOf(const OverviewReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) {
    report.death ? text::write(report, page) : text::writeCauses(report, page);
  });
  const Tally used = blocksInUse(report);
  const Part whereOfText = draft.take(text::kWhereCaption);
  Part holders = report.holders ? holdersSection(*report.holders, limit) : Part();
  const bool hasTree = report.charts && !report.charts->retainers.empty();
  if (report.holderMatters()) draft.raiseCardAbove(text::kHoldersCaption);  // its remedy
  draft.replace(text::kHoldersCaption,
                hasTree ? holderTreeSection(report.charts->retainers, used, limit)
                        : std::exchange(holders, Part()));

  if (!report.death) addOpening(report, limit, draft);
  draft.add(whereSection(report.total, slicesOf(report.owners, report.threads),
                         whereOfText.section ? whereOfText.section->explanation : ""));
  draft.add(kernelSection(report.kernel));
  draft.add(std::move(holders));
  if (report.charts) addCharts(*report.charts, used, limit, draft);
  MapReport map{{}, report.total, report.owners};
  map.forkedFrom = report.forkedFrom;
  draft.add(Draft(limit, [&](text::Page& page) { text::writeOwners(map, page); }));
  return std::move(draft).finish();
}

}  // namespace memwalk::html
