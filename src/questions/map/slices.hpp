#pragma once

#include "questions/map/map_report.hpp"

namespace memwalk {

// One row of the summary of where a process's memory is.
struct Slice {
  enum class Kind { Used, Free, Other, Unknown };

  std::string label;
  uint64_t bytes = 0;  // resident, or for a plain core what it holds
  std::string remark;
  Kind kind = Kind::Other;
};

// The heaps first, then the other owners by size, and last what is unknown. Some may have 0 bytes.
// `threads` is 0 if their number is not known.
std::vector<Slice> slicesOf(const std::vector<OwnerReport>& owners, uint64_t threads);

// "412 MiB resident of 1.2 GiB reserved"
std::string describeResident(const Footprint& total);
// Sentences, or empty where there is nothing to say.
std::string describeSharing(const Footprint& total, std::optional<uint64_t> forkedFrom);
std::string describeSharingInService(const Footprint& total);
std::string describeLazyFree(const Footprint& total);

}  // namespace memwalk
