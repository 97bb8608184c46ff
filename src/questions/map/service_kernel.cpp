#include "questions/map/service_kernel.hpp"

#include "base/saturating.hpp"
#include "questions/map/kernel_rows.hpp"

namespace memwalk {

void ServiceKernelMemory::add(const Target& target, const std::vector<RegionReport>& regions) {
  for (const RegionReport& row : regions) {
    const Region* region = target.regionAt(row.address);
    const uint64_t resident = row.resident.value_or(0);
    if (region == nullptr || !region->isFileBacked() || resident == 0) continue;
    mappedBytes_[{region->inode, region->name}] += minus(resident, row.anonymous.value_or(0));
  }
  if (!target.kernelMemory) return;
  accumulate(pageTables_, std::optional(target.kernelMemory->pageTables));
  for (const KernelMemory::File& file : target.kernelMemory->files)
    files_[{file.device, file.inode}] = file;
  for (const KernelMemory::Queue& queue : target.kernelMemory->queues) {
    KernelMemory::Queue& known = queues_[{queue.kind, queue.inode}];
    if (queue.bytes() > known.bytes()) known = queue;
  }
}

std::optional<std::vector<KernelReport>> ServiceKernelMemory::finish() const {
  if (!pageTables_) return std::nullopt;
  KernelMemory sum{*pageTables_};
  for (const auto& [identity, file] : files_) {
    const auto mapped = mappedBytes_.find({file.inode, file.name});
    sum.files.push_back(file);
    if (mapped != mappedBytes_.end()) sum.files.back().mappedBytes = mapped->second;
  }
  for (const auto& [identity, queue] : queues_) sum.queues.push_back(queue);
  return sumKernelMemory(sum);
}

}  // namespace memwalk
