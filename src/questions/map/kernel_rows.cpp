#include "questions/map/kernel_rows.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace memwalk {

KernelReport::What whatOf(const KernelMemory::Queue& queue) {
  return queue.kind == KernelMemory::Queue::Kind::Pipe ? KernelReport::What::Pipes
                                                       : KernelReport::What::Sockets;
}

std::vector<KernelReport> sumKernelMemory(const KernelMemory& memory) {
  std::map<KernelReport::What, uint64_t> sums = {
      {KernelReport::What::PageTables, memory.pageTables}};
  for (const KernelMemory::File& file : memory.files)
    sums[KernelReport::What::Files] += file.unmappedBytes();
  for (const KernelMemory::Queue& queue : memory.queues) sums[whatOf(queue)] += queue.bytes();
  std::vector<KernelReport> rows;
  for (const auto& [what, bytes] : sums) {
    if (bytes != 0) rows.push_back({what, bytes});
  }
  std::ranges::stable_sort(rows, std::greater(), &KernelReport::bytes);
  return rows;
}

uint64_t sumOf(const std::optional<std::vector<KernelReport>>& rows) {
  uint64_t bytes = 0;
  for (const KernelReport& row : rows.value_or(std::vector<KernelReport>())) bytes += row.bytes;
  return bytes;
}

uint64_t bytesOf(const std::optional<std::vector<KernelReport>>& rows, KernelReport::What what) {
  if (!rows) return 0;
  const auto row = std::ranges::find(*rows, what, &KernelReport::what);
  return row == rows->end() ? 0 : row->bytes;
}

std::string_view labelOf(KernelReport::What what) {
  switch (what) {
    case KernelReport::What::PageTables: return "page tables";
    case KernelReport::What::Files: return "open files in RAM";
    case KernelReport::What::Sockets: return "socket queues";
    case KernelReport::What::Pipes: return "pipes";
  }
  return {};
}

std::string describeKernel(const std::optional<std::vector<KernelReport>>& rows,
                           uint64_t leastBytes) {
  const uint64_t total = sumOf(rows);
  if (!rows || total == 0 || total < leastBytes) return "";
  std::vector<std::string> parts;
  for (const KernelReport& row : *rows) {
    if (row.bytes >= total / 100)
      parts.push_back(fmt::format("{} of {}", formatBytes(row.bytes), labelOf(row.what)));
  }
  return fmt::format("Outside its RSS, the kernel holds {} for it.", listed(parts));
}

}  // namespace memwalk
