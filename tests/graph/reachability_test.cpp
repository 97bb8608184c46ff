#include "graph/reachability.hpp"

#include <gtest/gtest.h>

#include <map>

#include "random_heap.hpp"

namespace memwalk {
namespace {

void flood(const RandomHeap& heap, std::vector<size_t> pending, bool startsOnly, LeakKind given,
           std::map<size_t, LeakKind>& kinds) {
  while (!pending.empty()) {
    const size_t from = pending.back();
    pending.pop_back();
    for (const auto& [to, isToStart] : heap.links[from]) {
      if ((isToStart || !startsOnly) && kinds.emplace(to, given).second) pending.push_back(to);
    }
  }
}

std::vector<size_t> blocksOfKind(const std::map<size_t, LeakKind>& kinds, LeakKind wanted) {
  std::vector<size_t> found;
  for (const auto& [block, kind] : kinds) {
    if (kind == wanted) found.push_back(block);
  }
  return found;
}

TEST(Reachability, AgreesWithAPlainSearch) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    RandomHeap heap(seed, seed % 2 == 0 ? BlockMap::Geometry{4, 8} : BlockMap::Geometry{3, 0},
                    2 * kMiB);
    const Range all = heap.memory;
    // In some rounds the image has the heap in two pieces.
    const Address middle = seed % 4 < 2 ? all.end : all.start + kMiB;
    const std::vector<std::byte> copy = heap.bytes;
    Target target;
    target.image.emplace(
        8, Image::Parts{.extents = {{{all.start, middle}, heap.bytes.data()},
                                    {{middle, all.end}, copy.data() + (middle - all.start)}}});

    Roots roots{{{Root::Kind::Library}, {Root::Kind::Intentional}}};
    std::map<size_t, LeakKind> expected;
    for (size_t block = 0; block < heap.blocks.size(); block += 250) {
      const bool isKept = block % 1000 == 0;
      roots.list[isKept ? 1 : 0].blocks.push_back(block);
      expected[block] = isKept ? LeakKind::Intentional : LeakKind::Reachable;
    }
    for (const auto& [from, startsOnly, given] :
         {std::tuple(LeakKind::Reachable, true, LeakKind::Reachable),
          std::tuple(LeakKind::Intentional, false, LeakKind::Intentional),
          std::tuple(LeakKind::Reachable, false, LeakKind::Possible)})
      flood(heap, blocksOfKind(expected, from), startsOnly, given, expected);

    std::vector<Span> spans;
    spans.push_back({0, std::move(heap.map)});
    std::map<size_t, LeakKind> found;
    for (size_t block = 0; block < heap.blocks.size(); ++block) found[block] = LeakKind::Reachable;
    for (const Leak& leak : findLeaks(BlockIndex(std::move(spans)), roots, {target, nullptr})) {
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
