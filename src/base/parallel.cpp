#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <vector>

namespace memwalk {

size_t workerCount() {
  constexpr int kMostWorkers = 8;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return kMostWorkers;
  return std::clamp(CPU_COUNT(&allowed), 1, kMostWorkers);
}

void parallelFor(size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t claimed = next++; claimed < count; claimed = next++) task(claimed);
  };
  std::vector<std::future<void>> helpers;
  for (size_t workers = std::min(count, workerCount()); workers > 1; --workers) {
    try {
      helpers.push_back(std::async(std::launch::async, work));
    } catch (const std::system_error&) {
      break;
    }
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

void parallelForParts(size_t count, const std::function<void(size_t first, size_t end)>& task) {
  constexpr size_t kPartItems = size_t{128} * 1024;
  parallelFor((count + kPartItems - 1) / kPartItems, [&](size_t part) {
    task(part * kPartItems, std::min(count, (part + 1) * kPartItems));
  });
}

}  // namespace memwalk
