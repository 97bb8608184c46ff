#include "target/image.hpp"

namespace memwalk {
namespace {

template <class Item>
std::vector<Range> rangesOf(const std::vector<Item>& items) {
  std::vector<Range> ranges;
  ranges.reserve(items.size());
  for (const Item& item : items) ranges.push_back(item.range);
  return ranges;
}

// Sorts, trims overlaps (a damaged core has them) and joins neighbours.
std::vector<Extent> tidied(std::vector<Extent> extents) {
  sortByAddress(extents);
  std::vector<Extent> result;
  for (Extent extent : extents) {
    Extent* const last = result.empty() ? nullptr : &result.back();
    if (last != nullptr && last->range.end >= extent.range.end) continue;
    if (last != nullptr && last->range.end > extent.range.start) {
      extent = {{last->range.end, extent.range.end}, extent.at(last->range.end), extent.fromFile};
    }
    if (last != nullptr && last->range.end == extent.range.start &&
        last->at(last->range.end) == extent.data && last->fromFile == extent.fromFile) {
      last->range.end = extent.range.end;
    } else if (!extent.range.empty()) {
      result.push_back(extent);
    }
  }
  return result;
}

}  // namespace

void Image::Parts::addUntouched(const std::vector<Region>& regions) {
  for (const Region& region : regions) {
    if (region.isAnonymous() && !region.isOffLimits()) zeros.push_back(region.range);
  }
}

Image::Image(unsigned wordBytes, Parts parts) : Memory(wordBytes), gaps_(std::move(parts.gaps)) {
  for (Mapping& mapping : parts.storage)
    storage_.push_back(std::make_shared<const Mapping>(std::move(mapping)));
  sortByAddress(gaps_);
  const RangeSet missing(rangesOf(gaps_));

  std::vector<Extent> files;
  for (const Extent& extent : parts.extents) (extent.fromFile ? files : extents_).push_back(extent);
  const RangeSet changed = RangeSet(rangesOf(extents_)) | missing;
  for (const Extent& file : files) {
    for (const Range part : RangeSet({file.range}) - changed) {
      extents_.push_back({part, file.at(part.start), true});
    }
  }
  extents_ = tidied(std::move(extents_));
  lookup_ = RangeLookup(rangesOf(extents_));
  known_ = (RangeSet(std::move(parts.zeros)) - missing) | RangeSet(rangesOf(extents_));
}

Image Image::withExtents(std::vector<Extent> replacements, Mapping storage) const {
  const RangeSet replaced(rangesOf(replacements));
  for (const Extent& extent : extents_) {
    Address start = extent.range.start;
    const auto keepUpTo = [&](Address end) {
      if (start < end) replacements.push_back({{start, end}, extent.at(start), extent.fromFile});
    };
    for (const Range hole : replaced.near(extent.range)) {
      keepUpTo(hole.start);
      start = hole.end;
    }
    keepUpTo(extent.range.end);
  }
  Image copy = *this;
  copy.storage_.push_back(std::make_shared<const Mapping>(std::move(storage)));
  copy.extents_ = tidied(std::move(replacements));
  copy.lookup_ = RangeLookup(rangesOf(copy.extents_));
  return copy;
}

void Image::addGaps(const RangeSet& ranges, Gap::Reason reason) {
  for (const Range range : ranges) gaps_.push_back({range, reason});
  sortByAddress(gaps_);
}

bool Image::read(Address from, std::span<std::byte> into) const {
  const Range wanted = Range::sized(from, into.size());
  if (const Bytes whole = view(wanted); !whole.empty() && whole.size() == into.size()) {
    std::memcpy(into.data(), whole.data(), whole.size());
    return true;
  }
  std::fill(into.begin(), into.end(), std::byte{0});
  for (const Extent& extent : extentsIn(wanted)) {
    const Range part = extent.range.clippedTo(wanted);
    std::memcpy(&into[part.start - from], extent.at(part.start), part.size());
  }
  return wanted.size() == into.size() && knows(wanted);
}

RangeSet Image::written() const {
  std::vector<Range> ranges;
  for (const Extent& extent : extents_) {
    if (!extent.fromFile) ranges.push_back(extent.range);
  }
  return RangeSet(std::move(ranges));
}

}  // namespace memwalk
