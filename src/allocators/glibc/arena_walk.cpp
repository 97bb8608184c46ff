#include "allocators/glibc/arena_walk.hpp"

#include <set>

#include "allocators/glibc/damage.hpp"
#include "base/error.hpp"

namespace memwalk::glibc {
namespace {

bool isMapped(const Target& target, Range range) {
  uint64_t mapped = 0;
  for (const Region& region : overlapping(target.regions, range)) {
    mapped += region.range.clippedTo(range).size();
  }
  return !range.empty() && mapped == range.size();
}

struct HeapInfo {
  Address arena;
  Address previous;
  uint64_t bytes;
  uint64_t accessibleBytes;
};

HeapInfo readHeapInfo(const Image& image, Address heap) {
  const uint64_t word = image.wordBytes();
  return {image.pointer(heap), image.pointer(heap + word), image.word(heap + 2 * word),
          image.word(heap + 3 * word)};
}

// Heaps are aligned to their largest size, which glibc.malloc.hugetlb=2 makes four huge pages.
std::optional<uint64_t> findHeapAlignment(const Image& image, Address arena, Address top) {
  const uint64_t usual = image.wordBytes() == 8 ? 64 * kMiB : kMiB;
  for (const uint64_t alignment : {usual, 8 * kMiB, 16 * kMiB, 4 * kGiB}) {
    const Address heap = top.alignedDown(alignment);
    const HeapInfo info = readHeapInfo(image, heap);
    if (info.arena == arena && top - heap < info.bytes && info.bytes <= alignment) return alignment;
  }
  return std::nullopt;
}

Range reserveOf(const Target& target, Address heap, const HeapInfo& info, uint64_t alignment) {
  Range reserve{heap + info.bytes, heap + std::clamp(info.accessibleBytes, info.bytes, alignment)};
  const Region* rest = target.regionAt(reserve.end);
  if (rest != nullptr && !rest->writable && rest->isAnonymous()) {
    reserve.end = std::min(rest->range.end, heap + alignment);
  }
  return reserve;
}

// Where the program called sbrk itself, its bytes lie between two runs, and nothing says how many.
// The next run is the first chain of chunks that comes to a proper end.
std::optional<Address> findRunAfterGap(const Image& image, const Layout& layout, Run run,
                                       Address from) {
  uint64_t steps = (run.limit - from) / layout.word;
  const Range gap{from, run.limit};
  for (const Extent& extent : image.extentsIn(gap)) {
    const Range part = extent.range.clippedTo(gap);
    for (run.first = layout.firstChunkFrom(std::max(from, part.start - layout.word));
         run.first + layout.word < part.end && steps != 0; run.first += layout.alignment) {
      if ((image.word(run.first + layout.word) & kFlagBits) == kPreviousInUse &&
          probeRun(image, layout, run, steps).kind != RunEnd::Kind::Damage) {
        return run.first;
      }
    }
  }
  return std::nullopt;
}

// Every piece of memory that the main arena got from mmap begins a page, and ends one.
std::vector<Stretch> findScatteredRuns(const Image& image, const Layout& layout, Address top,
                                       const RangeSet& unclaimed) {
  std::vector<Stretch> stretches;
  Address resume;
  uint64_t steps = unclaimed.bytes() / layout.word;
  for (const Range written : unclaimed& image.written()) {
    for (Address page = written.start.alignedUp(layout.pageBytes); page < written.end;
         page += layout.pageBytes) {
      if (page < resume) continue;
      Run run{layout.firstChunkFrom(page), unclaimed.near(written).front().end, top, true};
      if (image.word(run.first) != 0 ||
          (image.word(run.first + layout.word) & kFlagBits) != kPreviousInUse) {
        continue;
      }
      const RunEnd end = probeRun(image, layout, run, steps);
      run.limit = end.end.alignedUp(layout.pageBytes);
      if (end.kind == RunEnd::Kind::Damage || run.limit - end.end >= layout.alignment) continue;
      stretches.push_back({.arena = 0, .memory = {page, run.limit}, .run = run});
      resume = run.limit;
    }
  }
  return stretches;
}

// The brk heap of a main arena that has since switched to mmap: its runs, with any gaps between
// them.
Stretch firstScatteredStretch(const Target& target, const Layout& layout, Address start,
                              Address top) {
  const Image& image = *target.image;
  Address mappedEnd = start;
  for (const Region* region;
       (region = target.regionAt(mappedEnd)) != nullptr && region->isAnonymous();) {
    mappedEnd = region->range.end;
  }
  Run run{layout.firstChunkFrom(start), mappedEnd, top, true};
  uint64_t steps = UINT64_MAX;
  RunEnd end = probeRun(image, layout, run, steps);
  const Address regionEnd = target.regionAt(start)->range.end;
  // If brk never worked this is a mapping like the others, and its gaps are other mappings.
  for (Run rest{{}, regionEnd, top, true};
       end.kind == RunEnd::Kind::Fence && end.end < regionEnd;) {
    const std::optional<Address> next = findRunAfterGap(image, layout, rest, end.end);
    if (!next) break;
    rest.first = *next;
    end = probeRun(image, layout, rest, steps);
  }
  run.limit = end.kind == RunEnd::Kind::Damage ? std::max(regionEnd, end.end)
                                               : end.end.alignedUp(layout.alignment);
  return {.arena = 0, .memory = {start, run.limit}, .run = run};
}

void forgetChunks(std::span<const WalkedChunk> chunks, const Layout& layout,
                  WalkedStretch& walked) {
  for (const WalkedChunk& chunk : chunks) {
    if (chunk.isUsed) {
      walked.blocks.remove(chunk.start + layout.header(), layout.usable(chunk.bytes));
    } else {
      walked.chunks.free = walked.chunks.free - Tally{1, layout.usable(chunk.bytes)};
    }
  }
}

}  // namespace

std::vector<Stretch> findHeaps(const Target& target, const Layout& layout, size_t position,
                               Address arena, std::optional<Damage>& problem) {
  const Image& image = *target.image;
  const Address top = image.pointer(arena + layout.top());
  const std::optional<uint64_t> alignment = findHeapAlignment(image, arena, top);
  if (!alignment) {
    problem = strayTopChunk(top);
    return {};
  }
  const Address oldest = arena.alignedDown(kMiB);
  std::vector<Stretch> stretches;
  std::set<Address> seen;
  for (Address heap = top.alignedDown(*alignment);;) {
    const HeapInfo info = readHeapInfo(image, heap);
    const Range memory = Range::sized(heap, info.bytes);
    if (!heap.isAligned(kMiB) || info.arena != arena || info.bytes < layout.pageBytes ||
        info.bytes > *alignment || !isMapped(target, memory) || !seen.insert(heap).second) {
      problem = brokenHeapList(heap);
      return stretches;
    }
    const Address chunks = heap == oldest ? arena + layout.stateBytes() : heap + (arena - oldest);
    stretches.push_back({.arena = position,
                         .memory = memory,
                         .run = {layout.firstChunkFrom(chunks), memory.end, top, false},
                         .reserve = reserveOf(target, heap, info, *alignment)});
    if (heap == oldest) return stretches;
    heap = info.previous;
  }
}

std::vector<Stretch> findMainStretches(const Target& target, const Instance& instance,
                                       const std::optional<Parameters>& parameters,
                                       const RangeSet& unclaimed, std::optional<Damage>& problem) {
  const Image& image = *target.image;
  const Layout& layout = instance.layout;
  const uint64_t bytes = image.word(instance.mainArena + layout.systemMemory);
  const Address top = image.pointer(instance.mainArena + layout.top());
  if (bytes == 0) return {};

  if (isContiguous(instance, image)) {
    const Address topEnd = top + (image.word(top + layout.word) & ~kFlagBits);
    const Range memory = Range::sized(parameters ? parameters->heapStart : topEnd - bytes, bytes);
    if (isMapped(target, memory) && memory.contains(top)) {
      return {{.arena = 0,
               .memory = memory,
               .run = {layout.firstChunkFrom(memory.start), memory.end, top, true}}};
    }
    problem = impossibleMainHeap(memory, top);
    return {};
  }

  std::vector<Stretch> first;
  if (parameters)
    first.push_back(firstScatteredStretch(target, layout, parameters->heapStart, top));
  std::vector<Stretch> stretches = findScatteredRuns(
      image, layout, top, first.empty() ? unclaimed : unclaimed - RangeSet({first.front().memory}));
  stretches.insert(stretches.end(), first.begin(), first.end());
  return stretches;
}

WalkedStretch walkStretch(const Image& image, const Layout& layout, const Stretch& stretch) {
  Run run = stretch.run;
  const Address firstBlock = run.first + layout.header();
  const Address blocksEnd =
      stretch.memory.contains(run.top) ? run.top + layout.header() : run.limit;
  const BlockMap::Geometry geometry{static_cast<unsigned>(std::countr_zero(layout.alignment)),
                                    layout.word, true};
  // A top chunk before the first chunk is damage, and then bounds nothing.
  WalkedStretch walked{
      .blocks =
          BlockMap({firstBlock, std::max(firstBlock, run.top < run.first ? run.limit : blocksEnd)},
                   geometry)};

  constexpr size_t kMostBrokenHeaders = 64;
  std::optional<HeaderSearch> search;
  for (Address from = stretch.memory.start;;) {
    RunEnd end = walkRun(image, layout, run, walked.blocks, walked.chunks);
    const bool reachesLimit = run.limit - end.end < layout.alignment;
    if (end.kind == RunEnd::Kind::Fence && !reachesLimit) {
      if (const std::optional<Address> next = findRunAfterGap(image, layout, run, end.end)) {
        walked.memory.push_back({from, end.end});
        from = run.first = *next;
        continue;
      }
    }
    if (end.kind == RunEnd::Kind::Damage || !reachesLimit) {
      BrokenHeader broken{end.chunk, end.previous};
      if (image.knows(Range::sized(end.chunk + layout.word, layout.word)) &&
          walked.brokenHeaders.size() < kMostBrokenHeaders) {
        if (!search) search.emplace(image, layout, stretch.memory);
        broken = search->examine(run, end);
      }
      forgetChunks(broken.misread, layout, walked);
      walked.brokenHeaders.push_back(broken);
      if (broken.nextSound) {
        run.first = *broken.nextSound;
        continue;
      }
    } else if (end.kind == RunEnd::Kind::Top) {
      walked.top = {end.chunk, end.end};
    }
    walked.memory.push_back({from, run.limit});
    return walked;
  }
}

}  // namespace memwalk::glibc
