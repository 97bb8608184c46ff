#pragma once

#include "base/merged_rows.hpp"
#include "questions/map/member_view.hpp"
#include "questions/map/service_kernel.hpp"

namespace memwalk {

// Sums the maps of a service's processes. A page that several of them map is counted once and in
// full, whether or not other processes map it too.
class ServiceMap {
 public:
  explicit ServiceMap(ServiceSurvey& survey) : survey_(survey) {}

  // Returns the pages that it left out.
  RepeatedPages add(const MemberView& view);
  // The processes are by pid, and include those that could not be read.
  MapReport finish() &&;

 private:
  ServiceSurvey& survey_;
  SeenPages seen_;
  MergedRows<std::pair<std::string, std::string>, OwnerReport> owners_;
  std::vector<RegionReport> regions_;
  std::vector<ProcessReport> processes_;
  ServiceKernelMemory kernel_;
  // Two sums over the anonymous mappings.
  uint64_t anonymousOnce_ = 0;
  uint64_t anonymousProportional_ = 0;
};

MapReport answerServiceMap(const ServiceSpec& service, const AnalysisOptions& options);

}  // namespace memwalk
