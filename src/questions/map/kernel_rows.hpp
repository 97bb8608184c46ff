#pragma once

#include <span>

#include "questions/map/map_report.hpp"
#include "target/kernel_memory.hpp"

namespace memwalk {

KernelReport::What whatOf(const KernelMemory::Queue& queue);
// The largest first, and none empty.
std::vector<KernelReport> sumKernelMemory(const KernelMemory& memory);
uint64_t sumOf(const std::optional<std::vector<KernelReport>>& rows);
uint64_t bytesOf(const std::optional<std::vector<KernelReport>>& rows, KernelReport::What what);

// "page tables"
std::string_view labelOf(KernelReport::What what);
// A sentence. Empty if they are under `leastBytes` in all.
std::string describeKernel(const std::optional<std::vector<KernelReport>>& rows,
                           uint64_t leastBytes);

}  // namespace memwalk
