#include "target/core/core_page_size.hpp"

#include <elf.h>
#include <gtest/gtest.h>

namespace memwalk {
namespace {

// Three mappings of an odd number of pages each, and an auxiliary vector that says `stated`.
Target coreWithPages(unsigned machine, uint64_t actual, uint64_t stated) {
  Target target{.arch = archOfMachine(machine, 8)};
  for (const uint64_t page : {257, 301, 1001})
    target.regions.push_back({.range = Range::sized({page * actual}, 3 * actual)});
  const std::array<uint64_t, 4> vector = {AT_PAGESZ, stated, AT_NULL, 0};
  target.readAuxiliaryVector(std::as_bytes(std::span(vector)));
  return target;
}

TEST(CorePageSize, ComesFromTheAuxiliaryVector) {
  for (const uint64_t bytes : {4 * kKiB, 16 * kKiB, 64 * kKiB})
    EXPECT_EQ(findPageBytes(coreWithPages(EM_AARCH64, bytes, bytes), 1), bytes);
  // Mappings may be aligned to more than a page by chance.
  EXPECT_EQ(findPageBytes(coreWithPages(EM_AARCH64, 64 * kKiB, 16 * kKiB), 1), 16 * kKiB);
}

TEST(CorePageSize, AnImpossibleOneGivesWayToTheFileNote) {
  for (const uint64_t stated : {uint64_t{0}, uint64_t{1}, 12 * kKiB, kGiB, UINT64_MAX})
    EXPECT_EQ(findPageBytes(coreWithPages(EM_AARCH64, 64 * kKiB, stated), 16 * kKiB), 16 * kKiB);
}

TEST(CorePageSize, OneThatTheMappingsContradictIsNotBelieved) {
  EXPECT_EQ(findPageBytes(coreWithPages(EM_AARCH64, 4 * kKiB, 64 * kKiB), 16 * kKiB), 4 * kKiB);
}

TEST(CorePageSize, WithoutNotesTheMappingsDecide) {
  EXPECT_EQ(findPageBytes(coreWithPages(EM_AARCH64, 64 * kKiB, 0), 0), 64 * kKiB);
  EXPECT_EQ(findPageBytes(Target{.arch = archOfMachine(EM_AARCH64, 8)}, 0), 4 * kKiB);
}

TEST(CorePageSize, IsOneThatTheArchitectureHas) {
  EXPECT_EQ(findPageBytes(coreWithPages(EM_X86_64, 64 * kKiB, 64 * kKiB), 64 * kKiB), 4 * kKiB);
}

}  // namespace
}  // namespace memwalk
