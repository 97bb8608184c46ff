#pragma once

#include <map>

#include "questions/map/map_report.hpp"
#include "target/target.hpp"

namespace memwalk {

// Sums what the kernel holds for the processes of a service. A file, socket or pipe that several
// of them have open counts once.
class ServiceKernelMemory {
 public:
  // `regions` are the target's, less the pages that were counted before.
  void add(const Target& target, const std::vector<RegionReport>& regions);
  // Unset if no process had any figures.
  std::optional<std::vector<KernelReport>> finish() const;

 private:
  std::optional<uint64_t> pageTables_;
  std::map<std::pair<uint64_t, uint64_t>, KernelMemory::File> files_;  // by device and inode
  std::map<std::pair<KernelMemory::Queue::Kind, uint64_t>, KernelMemory::Queue> queues_;
  // What is in the service's total already, by inode and name. One process may map a file that
  // another has open.
  std::map<std::pair<uint64_t, std::string>, uint64_t> mappedBytes_;
};

}  // namespace memwalk
