#include "report/text/process_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace memwalk::text {

std::string countProcesses(uint64_t count, std::string_view program) {
  return fmt::format("{} {}{}{}", formatCount(count), program, program.empty() ? "" : " ",
                     count == 1 ? "process" : "processes");
}

std::string listPids(std::vector<uint64_t> pids, size_t most) {
  std::ranges::sort(pids);
  std::vector<std::string> numbers;
  numbers.reserve(pids.size());
  for (const uint64_t pid : pids) numbers.push_back(std::to_string(pid));
  return (pids.size() == 1 ? "pid " : "pids ") + listed(numbers, most);
}

}  // namespace memwalk::text
