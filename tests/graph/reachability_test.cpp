#include "graph/reachability.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace memwalk {
namespace {

// Blocks of every size up to a few lines of the index, with pointers to starts and into middles.
struct RandomHeap {
  static constexpr Range kMemory = Range::sized({0x7000000000}, 2 * kMiB);

  RandomHeap(unsigned seed, BlockMap::Geometry geometry) : random(seed), map(kMemory, geometry) {
    const uint64_t granule = uint64_t{1} << geometry.granuleShift;
    for (Address at = kMemory.start; kMemory.end - at > 300 * granule;) {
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
    setField(bytes, slot - kMemory.start, 8, (blocks[to].start + offset).value);
    links[from].push_back({to, offset == 0});
  }

  void flood(std::vector<size_t> pending, bool startsOnly, LeakKind given,
             std::map<size_t, LeakKind>& kinds) const {
    while (!pending.empty()) {
      const size_t from = pending.back();
      pending.pop_back();
      for (const auto& [to, isToStart] : links[from]) {
        if ((isToStart || !startsOnly) && kinds.emplace(to, given).second) pending.push_back(to);
      }
    }
  }

  std::mt19937_64 random;
  BlockMap map;
  std::vector<std::byte> bytes = std::vector<std::byte>(kMemory.size());
  std::vector<Range> blocks;
  std::vector<std::vector<std::pair<size_t, bool>>> links;
};

std::vector<size_t> blocksOfKind(const std::map<size_t, LeakKind>& kinds, LeakKind wanted) {
  std::vector<size_t> found;
  for (const auto& [block, kind] : kinds) {
    if (kind == wanted) found.push_back(block);
  }
  return found;
}

TEST(Reachability, AgreesWithAPlainSearch) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    RandomHeap heap(seed, seed % 2 == 0 ? BlockMap::Geometry{4, 8} : BlockMap::Geometry{3, 0});
    const Range all = RandomHeap::kMemory;
    // In some rounds the image has the heap in two pieces.
    const Address middle = seed % 4 < 2 ? all.end : all.start + kMiB;
    const std::vector<std::byte> copy = heap.bytes;
    Target target;
    target.image.emplace(
        8, Image::Parts{.extents = {{{all.start, middle}, heap.bytes.data()},
                                    {{middle, all.end}, copy.data() + (middle - all.start)}}});

    Roots roots;
    std::map<size_t, LeakKind> expected;
    for (size_t block = 0; block < heap.blocks.size(); block += 250) {
      const bool isKept = block % 1000 == 0;
      (isKept ? roots.intentional : roots.blocks).push_back(heap.blocks[block].start);
      expected[block] = isKept ? LeakKind::Intentional : LeakKind::Reachable;
    }
    for (const auto& [from, startsOnly, given] :
         {std::tuple(LeakKind::Reachable, true, LeakKind::Reachable),
          std::tuple(LeakKind::Intentional, false, LeakKind::Intentional),
          std::tuple(LeakKind::Reachable, false, LeakKind::Possible)})
      heap.flood(blocksOfKind(expected, from), startsOnly, given, expected);

    std::vector<Span> spans;
    spans.push_back({0, std::move(heap.map)});
    std::map<size_t, LeakKind> found;
    for (size_t block = 0; block < heap.blocks.size(); ++block) found[block] = LeakKind::Reachable;
    for (const Leak& leak : findLeaks(target, BlockIndex(std::move(spans)), roots)) {
      found[leak.block] = leak.kind;
      if (leak.kind == LeakKind::Definite || leak.kind == LeakKind::Indirect)
        found.erase(leak.block);
    }
    EXPECT_GT(blocksOfKind(expected, LeakKind::Reachable).size(), heap.blocks.size() / 10);
    EXPECT_TRUE(found == expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace memwalk
