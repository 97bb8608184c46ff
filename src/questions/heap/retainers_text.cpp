#include <span>

#include "base/units.hpp"
#include "questions/heap/captions.hpp"
#include "questions/heap/heap_report.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {

void writeRetainers(const HeapReport& report, Page& page) {
  constexpr size_t kUsualRoots = 10;
  constexpr size_t kDeepestShown = 6;
  const uint64_t whole = report.used.value_or(Tally()).bytes;
  Table table{{{"held"}, {"blocks"}, left("type", 40), left("by")}};
  size_t rootsLeft = page.shown(SIZE_MAX, kUsualRoots);
  uint64_t leastBytes = 0;
  Tally rest = report.used.value_or(Tally());
  bool anyGuess = false;
  for (const RetainerRow& row : *report.retainers) {
    if (row.depth == 0) {
      if (rootsLeft-- == 0) break;
      rest = rest - row;
      leastBytes = std::max(row.bytes / 50, whole / 200);
    } else if (row.bytes < leastBytes || row.depth > kDeepestShown) {
      continue;
    }
    anyGuess = anyGuess || row.guessed;
    const std::string type = !row.type
                                 ? ""
                                 : labelled(*row.type, row.guessed) +
                                       (row.objects > 1 ? " x " + formatCount(row.objects) : "");
    // A root such as a stack has a row for each type, under the same path.
    const std::string path = row.key == row.type ? "" : row.key;
    table.rows.push_back({formatBytes(row.bytes), formatCount(row.blocks), type,
                          std::string(2 * row.depth, ' ') + path});
  }
  if (rest.blocks != 0)
    table.sums.push_back({formatBytes(rest.bytes), formatCount(rest.blocks), "", "others"});
  page.table(table, kRetainersCaption);
  if (anyGuess) page.explainGuesses();
}

}  // namespace memwalk::text
