#include "allocators/pool/contents.hpp"

#include <algorithm>
#include <map>

namespace memwalk::pool {
namespace {

// A chunk of no bytes still takes an address.
RangeSet footprintsOf(std::vector<Range> chunks) {
  for (Range& chunk : chunks)
    chunk = Range::sized(chunk.start, std::max<uint64_t>(chunk.size(), 1));
  return RangeSet(std::move(chunks));
}

// Pools whose chunks do not overlap.
class Merger {
 public:
  bool hasRoomFor(const RangeSet& footprints) const {
    return std::none_of(footprints.begin(), footprints.end(), [&](Range range) {
      const auto next = startsByEnd_.upper_bound(range.start);
      return next != startsByEnd_.end() && next->second < range.end;
    });
  }

  void add(const Contents& pool, const RangeSet& footprints) {
    for (const Range range : footprints) startsByEnd_.emplace(range.end, range.start);
    all_.chunks.insert(all_.chunks.end(), pool.chunks.begin(), pool.chunks.end());
    all_.ranges.insert(all_.ranges.end(), pool.ranges.begin(), pool.ranges.end());
    all_.misuses += pool.misuses;
  }

  Contents finish() && {
    std::sort(all_.chunks.begin(), all_.chunks.end());
    return std::move(all_);
  }

 private:
  std::map<Address, Address> startsByEnd_;
  Contents all_;
};

std::span<const Range> chunksIn(const Contents& pool, Range range) {
  return overlapping(pool.chunks, range, std::identity());
}

// Whether `range` lies within one chunk of `pool`. If so, another pool that declares the range is
// nested inside this one.
bool liesInOneChunk(const Contents& pool, Range range) {
  const std::span<const Range> chunks = chunksIn(pool, range);
  return !chunks.empty() && chunks.front().contains(range);
}

}  // namespace

std::vector<Contents> mergeDisjoint(std::vector<Contents> pools) {
  if (pools.size() == 1) return pools;
  std::vector<Merger> mergers;
  for (const Contents& pool : pools) {
    const RangeSet footprints = footprintsOf(pool.chunks);
    const auto roomy = std::ranges::find_if(
        mergers, [&](const Merger& merger) { return merger.hasRoomFor(footprints); });
    (roomy == mergers.end() ? mergers.emplace_back() : *roomy).add(pool, footprints);
  }
  pools.clear();
  for (Merger& merger : mergers) pools.push_back(std::move(merger).finish());
  return pools;
}

void divideSharedRanges(std::span<Contents> pools) {
  std::map<Range, Contents*> firstToDeclare;
  std::map<Contents*, std::vector<Range>> othersChunks;
  for (Contents& pool : pools) {
    std::erase_if(pool.ranges, [&](Range range) {
      if (liesInOneChunk(pool, range)) return false;
      Contents* const first = firstToDeclare.emplace(range, &pool).first->second;
      if (first == &pool) return false;
      const std::span<const Range> chunks = chunksIn(pool, range);
      std::vector<Range>& taken = othersChunks[first];
      taken.insert(taken.end(), chunks.begin(), chunks.end());
      return true;
    });
  }
  for (auto& [pool, taken] : othersChunks) {
    const RangeSet left = RangeSet(std::move(pool->ranges)) - RangeSet(std::move(taken));
    pool->ranges.assign(left.begin(), left.end());
  }
}

}  // namespace memwalk::pool
