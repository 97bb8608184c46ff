#include "base/page_size.hpp"
#include "questions/heap/heap_page.hpp"
#include "questions/map/map_page.hpp"
#include "questions/map/processes_text.hpp"
#include "questions/map/slices.hpp"
#include "questions/overview/overview_text.hpp"
#include "report/text/page.hpp"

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

void addFindingCards(const OverviewReport& report, RowLimit& limit, std::vector<Part>& parts) {
  for (const Finding& finding : limit.first(report.findings)) {
    const bool isAlarming = finding.finding == "lost" || finding.finding == "limit";
    parts.push_back(card(isAlarming ? Tone::Alarm : Tone::Caution,
                         text::withRemedies(finding.text, finding), {finding.next}));
  }
  if (report.holderMatters()) {
    parts.push_back(card(Tone::Caution,
                         text::withRemedies(text::describeHeld(report), *report.held),
                         {report.held->next}));
  } else if (report.held) {
    parts.push_back(card(Tone::Plain, text::describeHeld(report)));
  }
  // The page already has the answer to the command for what is in use.
  for (const Finding& suggestion : report.suggestions) {
    if (suggestion.finding != "in-use")
      parts.push_back(
          card(Tone::Plain, text::withRemedies(suggestion.text, suggestion), {suggestion.next}));
  }
  if (report.managed) parts.push_back(card(Tone::Plain, text::describeCollected(report)));
  if (report.total.copyOnWrite >= kMiB && !report.processes)
    parts.push_back(card(Tone::Plain, describeSharing(report.total, report.forkedFrom)));
  if (report.cgroup) parts.push_back(card(Tone::Plain, text::describeCgroup(*report.cgroup) + "."));
  if (report.cgroup && report.cgroup->oomKills > 0U)
    parts.push_back(card(Tone::Alarm, text::describeOomKills(*report.cgroup)));
}

Part cgroupSection(const CgroupReport& group, bool isService) {
  Table rows{{{"what"}, {"bytes", CellKind::Size}, {"", CellKind::Bar}}};
  for (const Slice& slice : text::slicesOfCgroup(group, isService)) {
    if (slice.bytes != 0)
      rows.rows.push_back(
          {{slice.label}, number(slice.bytes), bar(static_cast<double>(slice.bytes))});
  }
  return tableSection("What the cgroup is charged for", "", std::move(rows));
}

Part holdersSection(std::span<const HolderReport> holders) {
  Table rows{{{"holder"},
              {"type"},
              {"held", CellKind::Size},
              {"objects", CellKind::Count},
              {"shared", CellKind::Size},
              {"", CellKind::Bar}}};
  for (const HolderReport& holder : holders) {
    rows.rows.push_back(
        {{label(text::nameOfHolder(holder, holders))},
         {label(holder.type.value_or(""), holder.guessed) + (holder.isMixed ? " etc." : "")},
         number(holder.bytes),
         holder.objects ? number(holder.objects) : Cell{""},
         holder.shared ? number(holder.shared) : Cell{""},
         bar(static_cast<double>(holder.bytes))});
  }
  return tableSection("What holds the heap",
                      "Shared is what would stay alive if that holder let go.", std::move(rows));
}

void addCharts(const OverviewCharts& charts, uint64_t usedBytes, RowLimit& limit,
               std::vector<Part>& parts) {
  parts.push_back(pagesSection(charts.pageMaps));
  if (usedBytes != 0) parts.push_back(retainersSection(charts.retainers, usedBytes));
  if (!charts.stacks.empty()) parts.push_back(stacksSection(limit.first(charts.stacks), usedBytes));
  parts.push_back(tableSection("What it is", text::kAboutGuesses,
                               groupTable(limit.first(charts.types), "type")));
}

}  // namespace

Page pageOf(const OverviewReport& report, RowLimit& limit) {
  Page page{text::nameOf(report.target), headlineOf(report.total)};
  if (report.death)
    page = {text::nameOf(report.target), "It died of " + report.death->signal, Tone::Bad};
  addCrashParts(report.death, report.damage, page.parts);
  addFindingCards(report, limit, page.parts);
  if (report.processes)
    page.parts.push_back(processesSection(*report.processes, report.outlier, limit));
  if (report.cgroup)
    page.parts.push_back(cgroupSection(*report.cgroup, report.processes.has_value()));
  if (report.holders) page.parts.push_back(holdersSection(limit.first(*report.holders)));
  page.parts.push_back(whereSection(report.total, report.owners, limit));
  page.parts.push_back(kernelSection(report.kernel));
  if (report.charts) addCharts(*report.charts, report.bytesInUse(), limit, page.parts);
  page.parts.push_back(ownersSection(limit.first(report.owners)));
  return page;
}

}  // namespace memwalk::html
