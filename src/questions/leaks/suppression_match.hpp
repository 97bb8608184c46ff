#pragma once

#include "questions/leaks/leak_list.hpp"

namespace memwalk {

// What becomes of one leak in a report.
struct SuppressionMatch {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t rule = kNone;  // that suppresses it, or all that it hangs from
  uint32_t head = kNone;  // the position of the unsuppressed leak that it hangs from, or its own

  bool isSuppressed() const { return rule != kNone; }
};

// By position in `list`.
std::vector<SuppressionMatch> applySuppressions(const LeakList& list,
                                                const LeaksQuestion& question);

}  // namespace memwalk
