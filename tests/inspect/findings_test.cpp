#include "inspect/findings.hpp"

#include <gmock/gmock.h>

#include "inspect/overview_question.hpp"

namespace memwalk {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Findings : public testing::Test {
 protected:
  Findings() {
    report.total.resident = 1000 * kMiB;
    report.threads = 8;
    report.lost = Tally();
  }

  void addHeap(uint64_t free, uint64_t reclaimable, uint64_t pinned = 0) {
    report.owners.push_back({.heap = OwnerHeap{.allocator = "glibc",
                                               .pages = HeapPages{.residentFree = free,
                                                                  .reclaimable = reclaimable,
                                                                  .trimCall = "malloc_trim(0)",
                                                                  .pinned = pinned,
                                                                  .pinnedBy = {9, 216}}}});
  }

  void addOwner(const char* kind, uint64_t resident) {
    report.owners.push_back({.kind = kind});
    report.owners.back().resident = resident;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const Finding& finding : findFindings(report, "7")) found.push_back(finding.finding);
    return found;
  }

  OverviewReport report;
};

TEST_F(Findings, OrdinarySlackIsNone) {
  addHeap(200 * kMiB, 90 * kMiB);
  addOwner("unknown", 200 * kMiB);
  addOwner("stack", 200 * kMiB);
  report.total.swapped = 50 * kMiB;
  EXPECT_THAT(names(), ElementsAre());
}

TEST_F(Findings, ASmallProcessMayBeMostlySlack) {
  report.total.resident = 12 * kMiB;
  addHeap(10 * kMiB, 10 * kMiB);
  EXPECT_THAT(names(), ElementsAre());
}

TEST_F(Findings, ArenasAddUp) {
  addHeap(70 * kMiB, 60 * kMiB);
  addHeap(70 * kMiB, 60 * kMiB);
  const Finding found = findFindings(report, "7").at(0);
  EXPECT_EQ(
      found.text,
      "140 MiB is free inside malloc but still resident. malloc_trim(0) would return 120 MiB.");
  EXPECT_EQ(found.next, "memwalk heap 7 --free");
}

TEST_F(Findings, WhatATrimLeavesIsFragmentation) {
  addHeap(400 * kMiB, kMiB, 300 * kMiB);
  EXPECT_THAT(findFindings(report, "7").at(0).text,
              HasSubstr("9 small live blocks (216 B) pin 300 MiB"));
}

TEST_F(Findings, TheMostBytesComeFirst) {
  report.lost = Tally{1, 2 * kMiB};
  report.total.swapped = 200 * kMiB;
  addOwner("stack", 310 * kMiB);
  addOwner("unknown", 320 * kMiB);
  EXPECT_THAT(names(), ElementsAre("unknown", "stacks", "swapped", "lost"));
}

TEST_F(Findings, AFewLostBytesInALargeProcessAreOnlyMentioned) {
  report.lost = Tally{1, 24};
  EXPECT_THAT(names(), ElementsAre());
  EXPECT_EQ(findSuggestions(report, "7").at(0).next, "memwalk leaks 7");
  report.total.resident = 2 * kMiB;
  EXPECT_THAT(names(), ElementsAre("lost"));
}

TEST_F(Findings, ManyShallowStacksAreNone) {
  report.threads = 10000;
  addOwner("stack", 500 * kMiB);
  EXPECT_THAT(names(), ElementsAre());
}

TEST_F(Findings, APartialViewOnlySuspectsALeak) {
  report.total.resident = 2 * kMiB;
  report.lost = Tally{2, 48};
  report.complete = false;
  const Finding found = findFindings(report, "-- ./app").at(0);
  EXPECT_EQ(found.text, "48 B in 2 blocks may be lost.");
  EXPECT_EQ(found.next, "memwalk leaks -- ./app");
}

TEST(CgroupSplit, AddsUpToWhatTheGroupUses) {
  const CgroupMemory group{
      .limit = 2000, .used = 1000, .pageCache = 150, .anonymous = 700, .tmpfs = 100, .kernel = 40};
  const std::vector<Region> regions = {{.use = RegionUse{.proportional = 300, .anonymous = 400}},
                                       {.use = RegionUse{.proportional = 90, .anonymous = 10}}};
  const CgroupReport split = splitCgroup(group, regions);
  EXPECT_THAT((std::array{split.process, split.otherMembers, split.tmpfs, split.pageCache,
                          split.kernel, split.unknown}),
              ElementsAre(310, 390, 100, 150, 40, 10));
}

}  // namespace
}  // namespace memwalk
