#include "allocators/glibc/tcache_key.hpp"

#include <bit>
#include <unordered_set>

#include "allocators/glibc/links.hpp"

namespace memwalk::glibc {
namespace {

// The key is in .bss, of which `instance.data` may have only the start.
std::unordered_set<uint64_t> randomVariables(const Instance& instance, const Target& target) {
  constexpr uint64_t kMostBss = 256 * kKiB;
  Range data = instance.data;
  if (const Region* last = target.regionAt(data.end - 1))
    data.end = std::min(last->range.end, data.end + kMostBss);
  std::unordered_set<uint64_t> values;
  for (const Extent& extent : target.image->extentsIn(data)) {
    forEachWord(extent.bytes(data), instance.layout.word, [&](size_t /*offset*/, uint64_t value) {
      if (looksRandom(value, target)) values.insert(value);
    });
  }
  return values;
}

}  // namespace

bool looksRandom(uint64_t value, const Target& target) {
  const int bits = static_cast<int>(target.arch->wordBytes) * 8;
  const int ones = std::popcount(value);
  constexpr uint64_t kTopBitOfEachByte = 0x8080808080808080;
  return ones >= bits / 4 && ones <= bits - bits / 4 && value >> (bits * 3 / 4) != 0 &&
         (value & kTopBitOfEachByte) != 0 && target.regionAt({value}) == nullptr;
}

std::vector<Address> findBlocksWithTcacheKey(FreeListReader& reader, const Instance& instance,
                                             const Target& target) {
  const Image& image = reader.image();
  const auto secondWord = [&](Address block) { return image.word(block + instance.layout.word); };
  const std::unordered_set<uint64_t> candidates = randomVariables(instance, target);

  // Every list ends in a block with a mangled null link, and then the key.
  std::optional<uint64_t> key;
  for (const Span& span : reader.spans().spans()) {
    span.blocks.forEachBlock([&](Range block) {
      if (!Links{true}.follow(image, block.start) && candidates.contains(secondWord(block.start)))
        key = secondWord(block.start);
    });
  }
  std::vector<Address> blocks;
  if (!key) return blocks;
  for (const Span& span : reader.spans().spans()) {
    span.blocks.forEachBlock([&](Range block) {
      if (secondWord(block.start) == key) blocks.push_back(block.start);
    });
  }
  return blocks;
}

}  // namespace memwalk::glibc
