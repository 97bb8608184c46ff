#include "space/residency.hpp"

#include "target/page_selection.hpp"

namespace memwalk {
namespace {

RangeSet pagesIn(const Target& target, std::initializer_list<PageState> states) {
  return target.pages ? selectPages(*target.pages, states) : RangeSet();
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
