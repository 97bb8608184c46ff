#include "allocators/glibc/broken_header.hpp"

#include "allocators/glibc/links.hpp"
#include "heap/variables.hpp"

namespace memwalk::glibc {
namespace {

// How many chunks before the failure may be the one with the wrong size.
constexpr size_t kMostMisread = 4;
// How far a size can be off when its two low bytes are overwritten.
constexpr uint64_t kLargestError = 64 * kKiB;

// The evidence that a chunk's size is wrong, in points. It starts below zero, because few
// overwritten sizes look right.
constexpr int kAtFirst = -2;
constexpr int kLeadsToKnownBlock = -4;
constexpr int kLeadsToKnownChunk = -1;
constexpr int kLeadsToUnknownChunk = 1;
constexpr int kFailsAtSoundChunk = -4;
constexpr int kSkipsKnownChunk = 4;  // twice, if there are many
constexpr unsigned kManySkipped = 4;
constexpr int kOtherEndHasSize = 4;
constexpr int kLacksArenaFlag = 4;
constexpr int kContinuesBlockBefore = 2;
constexpr int kOtherLowByteFits = 1;
constexpr int kDoubtful = 1;  // less is a sound size, and more a wrong one

}  // namespace

HeaderSearch::HeaderSearch(const Image& image, const Layout& layout, Range memory)
    : image_(image),
      layout_(layout),
      memory_{memory.start.alignedDown(layout.header()), memory.end},
      pointedAt_(memory_.size() / layout.header() / 64 + 1) {
  forEachPointer(image, image.written(), [&](Address place, Address word) {
    for (const Address target : {word, Links{true}.decode(word.value, place)}) {
      if (!memory_.contains(target)) continue;
      const uint64_t bit = (target - memory_.start) / layout_.header();
      pointedAt_[bit / 64] |= uint64_t{1} << bit % 64;
    }
  });
}

bool HeaderSearch::isPointedAt(Address address) const {
  const uint64_t bit = (address - memory_.start) / layout_.header();
  return memory_.contains(address) && (pointedAt_[bit / 64] >> bit % 64 & 1) != 0;
}

// A free chunk's size is repeated at its end.
bool HeaderSearch::followsFreeChunk(Address chunk, Address before) const {
  return (headOf(chunk) & kPreviousInUse) == 0 && image_.word(chunk) == chunk - before;
}

bool HeaderSearch::beginsSoundChain(Run run, Address chunk) const {
  uint64_t steps = 4;
  run.first = chunk;
  const RunEnd end = probeRun(image_, layout_, run, steps);
  return steps == 0 || end.kind == RunEnd::Kind::Top ||
         (end.kind == RunEnd::Kind::Fence && run.limit - end.end < layout_.alignment);
}

// The first sound chunk in `range` that leaves room for a chunk at its start. It is known if more
// than its own header shows that it is one.
std::optional<Address> HeaderSearch::findSound(const Run& run, Range range,
                                               bool mustBeKnown) const {
  const Address end = Range{run.first, run.limit}.contains(run.top) ? run.top + 1 : run.limit;
  const Range searched = range.clippedTo({range.start + layout_.smallestChunk(), end});
  for (const Extent& extent : image_.extentsIn(searched)) {
    const Range part = extent.range.clippedTo(searched);
    for (Address chunk =
             layout_.firstChunkFrom(std::max(searched.start, part.start - layout_.word));
         chunk < part.end; chunk += layout_.alignment) {
      if ((!mustBeKnown || chunk == run.top || hasPointerToBlock(chunk) ||
           followsFreeChunk(chunk, range.start)) &&
          beginsSoundChain(run, chunk))
        return chunk;
    }
  }
  return std::nullopt;
}

// The size's low byte looks like more of what the block before ends with: text, or one byte again.
bool HeaderSearch::continuesBlockBefore(Address chunk) const {
  std::array<std::byte, 5> bytes{};
  image_.read(chunk + layout_.word + 1 - bytes.size(), bytes);
  return std::ranges::count(bytes, bytes.back()) == std::ssize(bytes) ||
         std::ranges::all_of(asText(bytes), [](char each) { return each >= ' ' && each <= '~'; });
}

// The known chunks of a chain that begins inside `chunk` and goes on past its end. Old headers that
// lead to exactly its end say nothing against its size.
unsigned HeaderSearch::countKnownInside(const Run& run, Range chunk) const {
  const std::optional<Address> first = findSound(run, chunk, true);
  unsigned known = 0;
  Address inner = first.value_or(chunk.end);
  while (inner < chunk.end) {
    const uint64_t bytes = headOf(inner) & ~kFlagBits;
    if (bytes < layout_.smallestChunk() || bytes > run.limit - inner) return std::min(known, 1U);
    known += inner == first || hasPointerToBlock(inner) ? 1 : 0;
    inner += bytes;
  }
  return inner == chunk.end ? 0 : known;
}

// The evidence, in points, that the first of `chunks` has the wrong size. The chunks lie end to
// end, up to `failure`.
int HeaderSearch::supportForWrongSize(const Run& run, std::span<const WalkedChunk> chunks,
                                      Address failure) const {
  const WalkedChunk& doubted = chunks.front();
  int points = kAtFirst;
  for (const WalkedChunk& chunk : chunks) {
    const Address next = chunk.start + chunk.bytes;
    points += hasPointerToBlock(next) || !chunk.isUsed ? kLeadsToKnownBlock
              : isPointedAt(next)                      ? kLeadsToKnownChunk
                                                       : kLeadsToUnknownChunk;
  }
  if (beginsSoundChain(run, failure)) points += kFailsAtSoundChunk;
  const unsigned skipped = countKnownInside(run, Range::sized(doubted.start, doubted.bytes));
  if (skipped != 0) points += kSkipsKnownChunk + (skipped >= kManySkipped ? kSkipsKnownChunk : 0);
  if (!run.inMainArena && doubted.isUsed && (headOf(doubted.start) & kNonMainArena) == 0)
    points += kLacksArenaFlag;
  if (continuesBlockBefore(doubted.start)) points += kContinuesBlockBefore;
  const std::optional<Address> next =
      findSound(run, Range::sized(doubted.start, doubted.bytes + kLargestError), true);
  if (next && hasPointerToBlock(*next) && followsFreeChunk(*next, doubted.start) &&
      *next != doubted.start + doubted.bytes)
    points += kOtherEndHasSize;
  if (next && (*next - doubted.start) >> 8 == doubted.bytes >> 8) points += kOtherLowByteFits;
  return points;
}

// The first sound chunk may be an old header inside the broken one. A known chunk soon after it is
// the safer place to go on from, but not after many chunks that have merely been leaked.
std::optional<Address> HeaderSearch::findNextSound(const Run& run, Address broken) const {
  constexpr unsigned kMostSkipped = 2;
  const std::optional<Address> first = findSound(run, {broken, run.limit}, false);
  if (!first) return std::nullopt;
  const std::optional<Address> known = findSound(run, {broken, *first + kLargestError}, true);
  if (!known) return first;
  Address chunk = *first;
  unsigned skipped = 0;
  for (; chunk < *known; ++skipped) {
    const uint64_t bytes = headOf(chunk) & ~kFlagBits;
    if (bytes < layout_.smallestChunk() || bytes > run.limit - chunk) break;
    chunk += bytes;
  }
  const bool areLeaked = skipped > kMostSkipped && chunk <= *known;
  return areLeaked && !followsFreeChunk(*known, broken) ? first : known;
}

// An overflow reaches a size's low bytes first. A write before the start of a block spares them.
bool HeaderSearch::keepsLowBytes(Address chunk, Address next) const {
  const uint64_t difference = (headOf(chunk) & ~kNonMainArena) ^ ((next - chunk) | kPreviousInUse);
  return difference != 0 && difference % kLargestError == 0;
}

BrokenHeader HeaderSearch::examine(const Run& run, const RunEnd& end) const {
  // Fences that nothing follows are no overwritten header: the damage is somewhere beyond them.
  if (end.kind == RunEnd::Kind::Fence) return {end.chunk};
  if (end.chunk == run.top) return {end.chunk, end.previous};

  BrokenHeader broken{end.chunk, end.previous};
  const std::vector<WalkedChunk> chunks = lastChunks(image_, layout_, run, kMostMisread + 1);
  int best = kDoubtful - 1;
  for (size_t i = 1; i < chunks.size(); ++i) {
    const std::span<const WalkedChunk> misread = std::span(chunks).subspan(i);
    const int points = supportForWrongSize(run, misread, end.chunk);
    if (points <= best) continue;
    best = points;
    broken = {chunks[i].start, chunks[i - 1].start, {}, {misread.begin(), misread.end()}};
  }
  if (best == kDoubtful) broken = {end.chunk};
  // A header may be sound in itself, and only disagree about whether the chunk before is free.
  const bool isSizeSound =
      broken.chunk == end.chunk && end.previous && beginsSoundChain(run, end.chunk) &&
      !findSound(run, Range::sized(end.chunk, headOf(end.chunk) & ~kFlagBits), true);
  broken.nextSound = isSizeSound ? end.chunk : findNextSound(run, broken.chunk);
  if (broken.nextSound && keepsLowBytes(broken.chunk, *broken.nextSound)) broken.previous = {};
  return broken;
}

}  // namespace memwalk::glibc
