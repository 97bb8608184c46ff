#pragma once

#include <chrono>
#include <memory>

#include "questions/diff/diff_report.hpp"
#include "questions/explore/held_bytes.hpp"
#include "questions/explore/referrer_index.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk::explore {

// One instant of one process, and the answers that several views need. The screen's thread may call
// only the const functions but analysis().
class Look {
 public:
  struct Growth {
    DiffReport report;
    std::chrono::nanoseconds interval;
  };

  // `name` is how a command line would name the target.
  Look(std::shared_ptr<const Analysis> analysis, std::string name);

  const ReportHeader& header() const { return header_; }
  bool isLive() const { return header_.target.source == TargetKind::Process; }
  std::chrono::system_clock::time_point takenAt() const { return takenAt_; }
  const std::optional<Growth>& growth() const { return growth_; }

  const Analysis& analysis() const { return *analysis_; }
  const std::shared_ptr<const Analysis>& sharedAnalysis() const { return analysis_; }
  const OverviewReport& overview();
  const HeldBytes& heldBytes(const std::stop_token& stop);
  const ReferrerIndex& referrers(const std::stop_token& stop);

  // Sets growth(), before the screen's thread has this look.
  void compareWith(const Look& earlier, const std::stop_token& stop);

 private:
  std::shared_ptr<const Analysis> analysis_;
  std::string name_;
  ReportHeader header_;
  std::chrono::system_clock::time_point takenAt_ = std::chrono::system_clock::now();
  std::optional<Growth> growth_;
  std::optional<OverviewReport> overview_;
  std::optional<HeldBytes> heldBytes_;
  std::optional<ReferrerIndex> referrers_;
};

using SharedLook = std::shared_ptr<Look>;

}  // namespace memwalk::explore
