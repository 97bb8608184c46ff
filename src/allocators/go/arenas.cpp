#include "allocators/go/arenas.hpp"

namespace memwalk::go {
namespace {

constexpr uint64_t kArenaBytes = 64 * kMiB;
constexpr uint64_t kArenaCount = (uint64_t{1} << 48) / kArenaBytes;

// `mheap.arenas`, which has a `heapArena` for each arena. No type describes either.
struct ArenaTable {
  Address start;
  uint64_t firstIndex;   // of the arena at address 0
  uint64_t spansOffset;  // in a `heapArena`, of its span for each page

  bool leadsTo(const Image& image, const PageSpan& span) const {
    const uint64_t address = span.range.start.value;
    const Address arena = image.pointer(start + (firstIndex + address / kArenaBytes) * kWord);
    return arena && image.pointer(arena + spansOffset +
                                  address % kArenaBytes / kPageBytes * kWord) == span.record;
  }
};

std::optional<ArenaTable> findArenaTable(const State& state) {
  // Before Go 1.22 a bitmap of pointers comes first: one bit a word, or in 1.19 two.
  constexpr std::array<uint64_t, 3> kSpansOffsets = {0, kMiB + 16 * kKiB, 2 * kMiB};
  std::optional<ArenaTable> found;
  state.binary.forEachVariable(Binary::Bss, [&](Address /*at*/, Address value) {
    if (found || !value.isAligned(4 * kKiB)) return;
    for (const uint64_t firstIndex : {kArenaCount / 2, uint64_t{0}}) {
      for (const uint64_t offset : kSpansOffsets) {
        const ArenaTable table{value, firstIndex, offset};
        if (table.leadsTo(*state.binary.image, state.spans.front())) found = table;
      }
    }
  });
  return found;
}

// The runtime cuts its small records from chunks, each of which starts with a link to the one
// before.
std::vector<Range> findRecordChunks(const State& state) {
  constexpr uint64_t kChunkBytes = 256 * kKiB;
  constexpr size_t kMostChunks = 1 << 16;
  const Image& image = *state.binary.image;
  const Address firstRecord = image.pointer(state.spanTable.start);
  std::vector<Range> longest;
  const auto tryHead = [&](Address /*at*/, Address chunk) {
    std::vector<Range> chunks;
    for (; chunk && chunk.isAligned(4 * kKiB) && chunks.size() < kMostChunks &&
           image.extentAt(chunk) != nullptr && image.pointer(chunk) != chunk;
         chunk = image.pointer(chunk))
      chunks.push_back(Range::sized(chunk, kChunkBytes));
    if (!chunk && chunks.size() > longest.size() &&
        std::ranges::any_of(chunks, [&](Range each) { return each.contains(firstRecord); }))
      longest = std::move(chunks);
  };
  state.binary.forEachVariable(Binary::PlainBss, tryHead);
  state.binary.forEachVariable(Binary::Bss, tryHead);
  return longest;
}

}  // namespace

Arenas findArenas(const Target& target, const State& state) {
  const Image& image = *target.image;
  std::vector<Range> arenas;
  std::vector<Range> bookkeeping = findRecordChunks(state);
  bookkeeping.push_back(state.spanTable);
  for (const PageSpan& span : state.spans) {
    arenas.push_back(
        {span.range.start.alignedDown(kArenaBytes), span.range.end.alignedUp(kArenaBytes)});
    bookkeeping.push_back(Range::sized(span.record, state.spanRecordBytes));
    for (const Address bits : {span.usedBits, span.markBits}) {
      if (!span.isManual) bookkeeping.push_back(Range::sized(bits.alignedDown(4 * kKiB), 4 * kKiB));
    }
  }
  if (const std::optional<ArenaTable> table = findArenaTable(state)) {
    const Range entries = Range::sized(table->start, kArenaCount * kWord);
    const uint64_t recordBytes = table->spansOffset + kArenaBytes / kPageBytes * kWord + 3 * kKiB;
    bookkeeping.push_back(entries);
    for (const Extent& extent : image.extentsIn(entries)) {
      const uint64_t first = (extent.range.clippedTo(entries).start - entries.start) / kWord;
      forEachWord(extent.bytes(entries), kWord, [&](size_t offset, uint64_t record) {
        if (record == 0) return;
        const uint64_t index = first + offset / kWord - table->firstIndex;
        arenas.push_back(Range::sized({index * kArenaBytes}, kArenaBytes));
        bookkeeping.push_back(Range::sized({record}, recordBytes));
      });
    }
  }

  std::vector<Range> writable;
  for (const Region& region : target.regions) {
    if (region.writable && region.isAnonymous()) writable.push_back(region.range);
  }
  const RangeSet mapped(std::move(writable));
  const RangeSet memory = RangeSet(std::move(arenas)) & mapped;
  return {memory, (RangeSet(std::move(bookkeeping)) & mapped) - memory};
}

}  // namespace memwalk::go
