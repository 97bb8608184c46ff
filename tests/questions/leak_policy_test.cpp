#include "questions/leaks/leak_policy.hpp"

#include <gtest/gtest.h>

namespace memwalk {
namespace {

LeaksReport reportWithOneLeak(LeakKind kind) {
  LeaksReport report;
  report.definite = Tally();
  report.by = "type";
  report.*infoOf(kind).tally = Tally{1, 32};
  LeakGroup& group = report.groups.emplace_back(LeakGroup{{1, 32}});
  group.kind = nameOf(kind);
  group.type = "Session";
  return report;
}

GateResult gateOn(LeaksReport report, const LeakPolicy& policy) {
  return policy.apply(report).gate;
}

TEST(LeakPolicy, OnlyDefiniteLeaksFailUnlessOthersAreNamed) {
  EXPECT_EQ(gateOn(reportWithOneLeak(LeakKind::Definite), {}), GateResult::Fail);
  EXPECT_EQ(gateOn(reportWithOneLeak(LeakKind::Possible), {}), GateResult::Pass);
  EXPECT_EQ(
      gateOn(reportWithOneLeak(LeakKind::Possible), {.failOn = LeakKinds{LeakKind::Possible}}),
      GateResult::Fail);
}

TEST(LeakPolicy, AnIncompleteCheckNeverPasses) {
  LeaksReport report = reportWithOneLeak(LeakKind::Possible);
  report.complete = false;
  EXPECT_EQ(gateOn(report, {}), GateResult::Unchecked);
}

TEST(LeakPolicy, AChildsLeakFailsOnlyIfAskedButIsNeverAllClear) {
  LeaksReport report = reportWithOneLeak(LeakKind::Possible);
  report.children.push_back(reportWithOneLeak(LeakKind::Definite));
  EXPECT_EQ(gateOn(report, {.children = ChildPolicy::Fail}), GateResult::Fail);
  const LeakVerdict verdict = LeakPolicy{.children = ChildPolicy::Report}.apply(report);
  EXPECT_EQ(verdict.gate, GateResult::Pass);
  EXPECT_FALSE(verdict.isAllClear);
}

TEST(LeakPolicy, ALeakInTheBaselineFailsOnlyIfItBecameMoreCertain) {
  const LeaksReport leak = reportWithOneLeak(LeakKind::Definite);
  EXPECT_EQ(gateOn(leak, {.baseline = leak}), GateResult::Pass);
  EXPECT_EQ(gateOn(leak, {.baseline = reportWithOneLeak(LeakKind::Possible)}), GateResult::Fail);
}

TEST(LeakPolicy, AHiddenLeakStillFails) {
  LeaksReport report = reportWithOneLeak(LeakKind::Definite);
  EXPECT_EQ((LeakPolicy{.wantsGate = true, .show = LeakKinds()}.apply(report).gate),
            GateResult::Fail);
  EXPECT_TRUE(report.groups.empty());
}

}  // namespace
}  // namespace memwalk
