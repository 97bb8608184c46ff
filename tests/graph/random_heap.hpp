#pragma once

#include <random>
#include <vector>

#include "base/bytes.hpp"
#include "heap/block_map.hpp"

namespace memwalk {

// Blocks of every size up to a few lines of the index, with pointers to starts and into middles.
struct RandomHeap {
  RandomHeap(unsigned seed, BlockMap::Geometry geometry, uint64_t size)
      : memory(Range::sized({0x7000000000}, size)), random(seed), map(memory, geometry) {
    const uint64_t granule = uint64_t{1} << geometry.granuleShift;
    for (Address at = memory.start; memory.end - at > 300 * granule;) {
      // A smaller one could be new T[0] or a short redis string, which a pointer into it holds.
      const uint64_t bytes = (5 + random() % (random() % 8 == 0 ? 200 : 8)) * granule;
      if (random() % 4 != 0) blocks.push_back(Range::sized(at, bytes - geometry.slack));
      at += bytes;
    }
    links.resize(blocks.size());
    for (size_t from = 0; from < blocks.size(); ++from) {
      map.add(blocks[from].start, blocks[from].size());
      if (random() % 8 != 0) link(from, blocks[from].start);
      if (random() % 8 != 0) link(from, blocks[from].end - 8);
    }
  }

  void link(size_t from, Address slot) {
    const size_t to = random() % blocks.size();
    const uint64_t offset = random() % 4 == 0 ? random() % blocks[to].size() : 0;
    setField(bytes, slot - memory.start, 8, (blocks[to].start + offset).value);
    links[from].push_back({to, offset == 0});
  }

  Range memory;
  std::mt19937_64 random;
  BlockMap map;
  std::vector<std::byte> bytes = std::vector<std::byte>(memory.size());
  std::vector<Range> blocks;
  std::vector<std::vector<std::pair<size_t, bool>>> links;
};

}  // namespace memwalk
