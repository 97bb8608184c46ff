#pragma once

#include "analysis/analysis.hpp"
#include "base/merged_rows.hpp"
#include "questions/overview/overview_report.hpp"
#include "target/service/seen_pages.hpp"

namespace memwalk {

// Sums the holders of a service's processes, by program and path. What workers inherited and still
// share is counted once, or else a table that was loaded before the fork would dwarf their own
// growth.
class ServiceHolders {
 public:
  // `holders` are the rows of that process's own overview.
  void add(std::vector<HolderReport> holders, const Analysis& analysis,
           const RepeatedPages& repeated);
  // The largest first. Unset if no process had any.
  std::optional<std::vector<HolderReport>> finish() &&;

 private:
  MergedRows<std::pair<std::optional<std::string>, std::string>, HolderReport> rows_;
  bool hasAny_ = false;
};

}  // namespace memwalk
