#include "questions/map/jit_code_rows.hpp"

#include <algorithm>
#include <set>

namespace memwalk {

void listJitCode(const JitCode& code, const Target& target, MapReport& report) {
  std::set<std::tuple<Address, Address, std::string_view>> distinct;
  for (const jit::Method* method : code.methods()) {
    const Region* region = target.regionAt(method->range.start);
    if (region != nullptr && region->executable)
      distinct.emplace(method->range.start, method->range.end, method->name);
  }
  if (distinct.empty()) return;
  std::vector<JitCodeReport>& rows = report.jitCode.emplace();
  Address reached;
  size_t farthest = 0;  // the row that ends at `reached`
  for (const auto& [start, end, name] : distinct) {
    const bool overlaps = start < reached;
    if (overlaps) rows[farthest].ambiguous = true;
    if (end > reached) std::tie(reached, farthest) = std::pair(end, rows.size());
    rows.push_back({std::string(name), start, end - start, overlaps});
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
}

}  // namespace memwalk
