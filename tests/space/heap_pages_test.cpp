#include "space/heap_pages.hpp"

#include <gtest/gtest.h>

namespace memwalk {
namespace {

class HeapPagesOfSize : public testing::TestWithParam<uint64_t> {};
INSTANTIATE_TEST_SUITE_P(Pages, HeapPagesOfSize, testing::Values(4 * kKiB, 16 * kKiB, 64 * kKiB));

// Swap cannot be had in every test machine, so it is made up here.
TEST_P(HeapPagesOfSize, FreeBytesAreResidentSwappedOrReturned) {
  const uint64_t pageBytes = GetParam();
  const auto page = [&](uint64_t number) {
    return Range::sized({(16 + number) * pageBytes}, pageBytes);
  };
  const Range memory{page(0).start, page(3).end};
  std::vector<Span> spans;
  spans.push_back({0, BlockMap(memory, {4, 0})});
  spans.front().blocks.add(page(0).start, 96);
  spans.front().blocks.add(page(1).start, 2048);
  Zone zone{.memory = RangeSet({memory}), .used = {2, 2144}};
  zone.freeLists.push_back({.bins = {{.tally = {2, memory.size() - 2144 - 32}}}});

  Target target{.pageBytes = pageBytes};
  target.pages = {{page(0), PageState::Private}, {page(1), PageState::Swapped}};
  const HeapPages pages = measureZone(zone, BlockIndex(std::move(spans)), Residency(target));
  EXPECT_EQ(pages.residentUsed, 96);
  EXPECT_EQ(pages.residentBookkeeping, 32);
  EXPECT_EQ(pages.residentFree, pageBytes - 96 - 32);
  EXPECT_EQ(pages.swappedFree, pageBytes - 2048);
  EXPECT_EQ(pages.returnedFree, 2 * pageBytes);
  EXPECT_EQ(pages.pinned, pages.residentFree);
  EXPECT_EQ(pages.pinnedBy, (Tally{1, 96}));
}

}  // namespace
}  // namespace memwalk
