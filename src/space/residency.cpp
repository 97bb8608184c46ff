#include "space/residency.hpp"

#include <algorithm>

namespace memwalk {
namespace {

RangeSet pagesIn(const std::vector<PageRun>& pages, std::initializer_list<PageState> states) {
  std::vector<Range> ranges;
  for (const PageRun& run : pages) {
    if (std::count(states.begin(), states.end(), run.state) != 0) ranges.push_back(run.range);
  }
  return RangeSet(std::move(ranges));
}

RangeSet lockedRanges(const std::vector<Region>& regions) {
  std::vector<Range> ranges;
  for (const Region& region : regions) {
    if (region.locked) ranges.push_back(region.range);
  }
  return RangeSet(std::move(ranges));
}

}  // namespace

Residency::Residency(const std::vector<PageRun>& pages, const std::vector<Region>& regions)
    : resident(pagesIn(pages, {PageState::Private, PageState::CopyOnWrite, PageState::File})),
      anonymous(pagesIn(pages, {PageState::Private, PageState::CopyOnWrite})),
      swapped(pagesIn(pages, {PageState::Swapped})),
      locked(lockedRanges(regions)) {}

}  // namespace memwalk
