#include "space/residency.hpp"

#include <algorithm>

namespace memwalk {
namespace {

RangeSet pagesIn(const Target& target, std::initializer_list<PageState> states) {
  std::vector<Range> ranges;
  if (!target.pages) return {};
  for (const PageRun& run : *target.pages) {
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

Residency::Residency(const Target& target)
    : resident(pagesIn(target, {PageState::Private, PageState::CopyOnWrite, PageState::File})),
      anonymous(pagesIn(target, {PageState::Private, PageState::CopyOnWrite})),
      copyOnWrite(pagesIn(target, {PageState::CopyOnWrite})),
      swapped(pagesIn(target, {PageState::Swapped})),
      locked(lockedRanges(target.regions)),
      pageBytes(target.pageBytes) {}

}  // namespace memwalk
