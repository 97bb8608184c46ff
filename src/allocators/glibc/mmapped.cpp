#include "allocators/glibc/mmapped.hpp"

#include "base/zeros.hpp"

namespace memwalk::glibc {
namespace {

// A header whose first word is its distance from the start of the mapping.
std::optional<MmappedChunk> readHeader(const Image& image, const Layout& layout, Address mapping,
                                       Address chunk) {
  constexpr uint64_t kHugePages = 1;  // from 2.43
  const uint64_t head = image.word(chunk + layout.word);
  const uint64_t size = head & ~kFlagBits;
  if ((head & kFlagBits) != kIsMmapped || (image.word(chunk) & ~kHugePages) != chunk - mapping ||
      size < layout.smallestChunk() || size > ~chunk.value - layout.pageBytes) {
    return std::nullopt;
  }
  const Address end = chunk + size;
  const Address block = chunk + layout.header();
  if (end.isAligned(layout.pageBytes)) return MmappedChunk{{mapping, end}, {block, end}};
  // From 2.43 the size leaves room for a next header, as in an arena.
  if ((end + layout.header()).isAligned(layout.pageBytes)) {
    return MmappedChunk{{mapping, end + layout.header()}, {block, end + layout.word}};
  }
  return std::nullopt;
}

std::optional<Address> firstNonZeroWord(const Image& image, Range range) {
  for (const Extent& extent : image.extentsIn(range)) {
    const Range part = extent.range.clippedTo(range);
    if (isAllZero(extent.bytes(part))) continue;
    const size_t offset = asText(extent.bytes(part)).find_first_not_of('\0');
    return (part.start + offset).alignedDown(image.wordBytes());
  }
  return std::nullopt;
}

// memalign leaves the first header where it was and writes the true one further in. Nothing between
// them is ever written, and after a realloc only the inner one has the right size.
MmappedChunk withAlignedHeader(const Image& image, const Layout& layout,
                               const MmappedChunk& outer) {
  const Range usual = outer.block.clippedTo(Range::sized(outer.block.start, 4 * kMiB));
  std::optional<Address> inner = firstNonZeroWord(image, usual);
  for (uint64_t alignment = 4 * kMiB; !inner && alignment < outer.block.size(); alignment *= 2) {
    const Address header = outer.block.start.alignedUp(alignment) - layout.header();
    if (header > usual.end - layout.header() && image.word(header) == header - outer.mapping.start)
      inner = header;
  }
  if (!inner || !(*inner + layout.header()).isAligned(2 * layout.alignment)) return outer;
  return readHeader(image, layout, outer.mapping.start, *inner).value_or(outer);
}

MmappedChunk withTransit(const Layout& layout, const Transit& transit, MmappedChunk chunk) {
  const auto remapped = transit.remappings.find(chunk.mapping.start);
  if (remapped != transit.remappings.end() && remapped->second.oldBytes == chunk.mapping.size()) {
    const Address end = chunk.mapping.start + remapped->second.newBytes;
    const Address blockEnd = end - (chunk.mapping.end - chunk.block.end);
    if (end > chunk.block.start && blockEnd > chunk.block.start)
      chunk = {{chunk.mapping.start, end}, {chunk.block.start, blockEnd}};
  }
  chunk.isInTransit = transit.registers.contains(chunk.mapping.start) ||
                      transit.registers.contains(layout.firstChunkFrom(chunk.mapping.start)) ||
                      transit.registers.contains(chunk.block.start - layout.header());
  return chunk;
}

std::vector<MmappedChunk> search(const Image& image, const Layout& layout, const Transit& transit,
                                 const RangeSet& unclaimed, const RangeSet& pages,
                                 Address ignored) {
  std::vector<MmappedChunk> chunks;
  for (const Range written : pages) {
    Address page = written.start.alignedUp(layout.pageBytes);
    if (!chunks.empty()) page = std::max(page, chunks.back().mapping.end);
    while (page < written.end) {
      std::optional<MmappedChunk> chunk =
          readHeader(image, layout, page, layout.firstChunkFrom(page));
      if (chunk) chunk = withTransit(layout, transit, withAlignedHeader(image, layout, *chunk));
      if (chunk && page != ignored && unclaimed.contains(chunk->mapping)) {
        chunks.push_back(*chunk);
        page = chunk->mapping.end;
      } else {
        page += layout.pageBytes;
      }
    }
  }
  return chunks;
}

bool agrees(const Layout& layout, Tally found, Tally expected) {
  // Before 2.19 threads update both with no lock, so either may have missed a change.
  if (layout.isOldStyle()) return found.blocks == expected.blocks || found.bytes == expected.bytes;
  return layout.sumsMmapsExactly() ? found == expected : found.blocks == expected.blocks;
}

}  // namespace

bool agreesWithCount(const Layout& layout, const std::vector<MmappedChunk>& chunks,
                     Tally expected) {
  const auto inTransit =
      static_cast<uint64_t>(std::ranges::count(chunks, true, &MmappedChunk::isInTransit));
  return inTransit == 0 ? agrees(layout, mappingsOf(chunks), expected)
                        : chunks.size() - expected.blocks <= inTransit;
}

Tally mappingsOf(const std::vector<MmappedChunk>& chunks) {
  Tally total;
  for (const MmappedChunk& chunk : chunks) total.add(chunk.mapping.size());
  return total;
}

std::vector<MmappedChunk> findMmappedChunks(const Image& image, const Layout& layout,
                                            const RangeSet& unclaimed, const RangeSet& writable,
                                            const Transit& transit, std::optional<Tally> expected) {
  if (expected && expected->blocks == 0 && (expected->bytes == 0 || !layout.isOldStyle()))
    return {};
  const RangeSet pages = unclaimed & image.written();
  std::vector<MmappedChunk> chunks = search(image, layout, transit, unclaimed, pages, {});
  const Tally found = mappingsOf(chunks);
  if (!expected || agreesWithCount(layout, chunks, *expected)) return chunks;

  // If leaving out exactly one candidate makes the totals agree, that one is data that only looks
  // like a header.
  std::vector<size_t> suspects;

  for (size_t i = 0; i < chunks.size(); ++i) {
    const Range mapping = chunks[i].mapping;
    const auto inside =
        search(image, layout, transit, unclaimed, RangeSet({mapping}) & pages, mapping.start);
    if (!agrees(layout, found - Tally{1, mapping.size()} + mappingsOf(inside), *expected)) continue;
    suspects.push_back(i);
  }
  // Of several that fit alike, one that the program could not even write is no block.
  if (suspects.size() > 1)
    std::erase_if(suspects, [&](size_t i) { return writable.contains(chunks[i].mapping); });
  if (suspects.size() == 1) {
    const Range mapping = chunks[suspects.front()].mapping;
    const auto hidden =
        search(image, layout, transit, unclaimed, RangeSet({mapping}) & pages, mapping.start);
    const auto place = chunks.erase(chunks.begin() + static_cast<ptrdiff_t>(suspects.front()));
    chunks.insert(place, hidden.begin(), hidden.end());
  }
  return chunks;
}

}  // namespace memwalk::glibc
