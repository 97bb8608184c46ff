#include "allocators/tcmalloc/metadata.hpp"

namespace memwalk::tcmalloc {
namespace {

RangeSet anonymousMemory(const Target& target) {
  std::vector<Range> ranges;
  for (const Region& region : target.regions) {
    if (region.isAnonymous() && region.writable) ranges.push_back(region.range);
  }
  return RangeSet(std::move(ranges));
}

// The addresses that certainly belong to the chunk that holds `piece`, wherever in `rooms` that
// chunk lies. The chunk starts a whole number of `step`s before `piece`.
Range certainAround(Range piece, uint64_t step, const RangeSet& rooms) {
  if (!rooms.contains(piece)) return {};
  const Range room = rooms.near(piece).front();
  const Address earliest = piece.start - roundDown(piece.start - room.start, step);
  const Address latest = piece.start + roundDown(room.end - piece.start, step);
  if (latest - earliest < Metadata::kChunkBytes) return {};
  return {std::min(piece.start, latest - Metadata::kChunkBytes),
          std::max(piece.end, earliest + Metadata::kChunkBytes)};
}

// Two neighbouring variables say where the newest chunk's unused part starts, and how long it is.
std::vector<Range> newestChunk(const Image& image, const State& state, const RangeSet& rooms,
                               const RangeSet& certain) {
  std::vector<Range> chunks;
  forEachVariable(image, state, [&](Address at, uint64_t left) {
    if (left == 0 || left >= Metadata::kChunkBytes || left % Metadata::kStepBytes != 0) return;
    for (const Address next : {image.pointer(at - kWordBytes), image.pointer(at + kWordBytes)}) {
      const Range chunk = Range::sized(next + left - Metadata::kChunkBytes, Metadata::kChunkBytes);
      if (rooms.contains(chunk) && certain.overlaps({chunk.start, next})) chunks.push_back(chunk);
    }
  });
  return chunks;
}

}  // namespace

RangeSet findMetadata(const Target& target, const State& state, const PageMapContents& map,
                      std::span<const ThreadCache> caches, const RangeSet& heap) {
  const RangeSet rooms = anonymousMemory(target) - heap;
  std::vector<Range> found;
  const auto add = [&](Address start, uint64_t bytes, uint64_t step) {
    const Range piece = Range::sized(start, bytes);
    if (!found.empty() && found.back().contains(piece)) return;
    if (const Range part = certainAround(piece, step, rooms); !part.empty()) found.push_back(part);
  };
  for (const Address leaf : map.leaves) add(leaf, PageMap::kLeafBytes, Metadata::kStepBytes);
  for (const ThreadCache& cache : caches) add(cache.record, CacheRecord::kBytes, kWordBytes);
  for (const PageSpan& span : map.spans) add(span.record, SpanRecord::kBytes, kWordBytes);
  RangeSet certain(std::move(found));
  // Among a program's own variables, such a pair may describe anything.
  if (!state.isLibrary) return certain;
  return certain | RangeSet(newestChunk(*target.image, state, rooms, certain));
}

}  // namespace memwalk::tcmalloc
