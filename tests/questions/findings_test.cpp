#include "questions/overview/findings.hpp"

#include <gmock/gmock.h>

#include "questions/overview/overview_question.hpp"
#include "space/ownership.hpp"

namespace memwalk {
namespace {

using testing::ElementsAre;

class Findings : public testing::Test {
 protected:
  Findings() {
    report.total.resident = 1000 * kMiB;
    report.threads = 8;
    report.lost = Tally();
  }

  void addOwner(std::string_view kind, uint64_t resident) {
    const std::string_view name = kind == "stack" ? kThreadStacks : kind;
    report.owners.push_back({.owner = std::string(name), .kind = std::string(kind)});
    report.owners.back().resident = resident;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const Finding& finding : findFindings({report, target}, "7"))
      found.push_back(finding.finding);
    return found;
  }

  OverviewReport report;
  Target target;
};

TEST_F(Findings, OrdinarySlackIsNone) {
  report.total.lazyFree = 90 * kMiB;
  report.kernel = {{KernelReport::What::PageTables, 90 * kMiB}};
  addOwner("unknown", 200 * kMiB);
  addOwner("stack", 200 * kMiB);
  report.total.swapped = 50 * kMiB;
  EXPECT_THAT(names(), ElementsAre());
}

TEST_F(Findings, ASmallProcessMayBeMostlySlack) {
  report.total.resident = 12 * kMiB;
  addOwner("unknown", 10 * kMiB);
  EXPECT_THAT(names(), ElementsAre());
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
  EXPECT_EQ(findSuggestions({report, target}, "7").at(0).next, "memwalk leaks 7");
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
  const Finding found = findFindings({report, target}, "-- ./app").at(0);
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
