#include "heap/loose_blocks.hpp"

#include <bit>

namespace memwalk {
namespace {

bool standsAlone(Range block) { return block.size() >= 64 * kKiB; }

// A gap between blocks takes as much room in a BlockMap as a block of its size.
bool mayFollow(Range block, Range next) {
  constexpr uint64_t kWidestHole = 8 * kKiB;
  return !standsAlone(block) && !standsAlone(next) && next.start - block.end <= kWidestHole;
}

BlockMap mapRun(std::span<const Range> run) {
  if (standsAlone(run.front())) return BlockMap::ofOneBlock(run.front());
  constexpr uint64_t kLargestGranule = 128;  // a block's slack has to fit in a byte
  const Range range{run.front().start, std::max(run.back().end, run.back().start + 1)};
  uint64_t offsets = kLargestGranule;
  for (const Range block : run) offsets |= block.start - range.start;
  BlockMap map(range, {static_cast<unsigned>(std::countr_zero(offsets)), 0});
  for (const Range block : run) map.append(block.start, block.size());
  return map;
}

}  // namespace

std::vector<BlockMap> mapLooseBlocks(std::span<const Range> blocks) {
  std::vector<BlockMap> maps;
  while (!blocks.empty()) {
    size_t count = 1;
    while (count < blocks.size() && mayFollow(blocks[count - 1], blocks[count])) ++count;
    maps.push_back(mapRun(blocks.first(count)));
    blocks = blocks.subspan(count);
  }
  return maps;
}

}  // namespace memwalk
