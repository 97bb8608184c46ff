#include "allocators/glibc/parameters.hpp"

#include <array>

namespace memwalk::glibc {
namespace {

// `mp_` has four ints in a row: n_mmaps, n_mmaps_max, max_n_mmaps and no_dyn_threshold.
constexpr uint64_t kIntsBytes = 16;
constexpr uint64_t kDefaultMmapLimit = 65536;

// After them come mmapped_mem and its peak, and then sbrk_base.
struct Variant {
  bool hasPageSize;   // an int before mmapped_mem, in the oldest releases
  bool hasPeakTotal;  // a word that stays zero before sbrk_base, to 2.23
};
constexpr std::array kVariants =
    std::to_array<Variant>({{false, false}, {false, true}, {true, true}});

bool hasMmapCounts(Bytes data, uint64_t offset) {
  const auto integer = [&](uint64_t position) {
    return load<uint32_t>(&data[offset + 4 * position]);
  };
  // Setting the limit also freezes the threshold.
  const bool frozen = integer(3) == 1;
  return (frozen || (integer(3) == 0 && integer(1) == kDefaultMmapLimit)) &&
         integer(0) <= uint64_t{integer(2)} + 1;
}

// `mp_` begins with trim_threshold, top_pad and mmap_threshold, a varying number of words before
// the ints. When free raises the third, it sets the first to twice that.
std::optional<uint64_t> findRaisedThreshold(Bytes data, uint64_t offset, unsigned word) {
  constexpr uint64_t kDefault = 128 * kKiB;
  if (field(data, offset + kIntsBytes - 4, 4) != 0) return std::nullopt;  // no_dyn_threshold
  for (uint64_t words = 3; words <= 9 && words * word <= offset; ++words) {
    const uint64_t start = offset / word * word - words * word;
    const uint64_t threshold = field(data, start + 2 * word, word);
    if (threshold > kDefault && field(data, start + word, word) == kDefault &&
        field(data, start, word) == 2 * threshold)
      return threshold;
  }
  return std::nullopt;
}

std::optional<Parameters> readVariant(Bytes data, uint64_t offset, Variant variant,
                                      const Layout& layout) {
  const unsigned word = layout.word;
  const uint64_t unit = layout.sumsMmapsExactly() ? layout.pageBytes : layout.header();
  if (variant.hasPageSize && field(data, offset + kIntsBytes, 4) != layout.pageBytes)
    return std::nullopt;
  const uint64_t sizes = roundUp(offset + kIntsBytes + (variant.hasPageSize ? 4 : 0), word);
  const auto wordAt = [&](uint64_t position) { return field(data, sizes + position * word, word); };
  if (wordAt(0) % unit != 0 || wordAt(1) % unit != 0 || (variant.hasPeakTotal && wordAt(2) != 0)) {
    return std::nullopt;
  }
  const Tally mmapped{field(data, offset, 4), wordAt(0)};
  if (mmapped.blocks > mmapped.bytes / layout.pageBytes + 1) return std::nullopt;
  return Parameters{
      mmapped, {wordAt(variant.hasPeakTotal ? 3 : 2)}, findRaisedThreshold(data, offset, word)};
}

// The wrong variant takes a count of bytes for the heap's start, and that may be a mapped address.
bool startsWithChunk(const Image& image, const Layout& layout, Address start, uint64_t heapBytes) {
  const uint64_t head = image.word(layout.firstChunkFrom(start) + layout.word);
  return (head & kFlagBits) == kPreviousInUse && head <= heapBytes;
}

}  // namespace

std::optional<Parameters> findParameters(const Instance& instance, const Target& target) {
  const Layout& layout = instance.layout;
  const Image& image = *target.image;
  // It is defined beside the main arena, in one source file.
  constexpr uint64_t kFarthest = 16 * kKiB;
  const Range near =
      instance.data.clippedTo({instance.mainArena - kFarthest, instance.mainArena + kFarthest});
  std::vector<std::byte> data(near.size());
  image.read(near.start, data);

  const uint64_t heapBytes = image.word(instance.mainArena + layout.systemMemory);
  const Address top = image.pointer(instance.mainArena + layout.top());
  const Address topEnd = top + (image.word(top + layout.word) & ~kFlagBits);
  std::optional<Parameters> best;
  int bestScore = 0;
  for (uint64_t offset = 0; offset + kIntsBytes <= data.size(); offset += 4) {
    if (!hasMmapCounts(data, offset)) continue;
    for (const Variant variant : kVariants) {
      const std::optional<Parameters> found = readVariant(data, offset, variant, layout);
      if (!found) continue;
      const Region* start = target.regionAt(found->heapStart);
      if (heapBytes == 0 ? bool(found->heapStart) : start == nullptr || start->isFileBacked())
        continue;
      const int score = (heapBytes != 0 ? 1 : 0) +
                        (startsWithChunk(image, layout, found->heapStart, heapBytes) ? 2 : 0) +
                        (field(data, offset + 4, 4) == kDefaultMmapLimit ? 4 : 0) +
                        (found->heapStart + heapBytes == topEnd ? 8 : 0);
      if (score > bestScore) {
        best = found;
        bestScore = score;
      }
    }
  }
  return best;
}

}  // namespace memwalk::glibc
