#pragma once

#include <set>

#include "analysis/analysis.hpp"
#include "questions/leaks/leaks_report.hpp"
#include "questions/leaks/suppressions.hpp"

namespace memwalk {

inline const LeakKindInfo& infoOf(LeakKind kind) {
  return kLeakKinds.at(static_cast<size_t>(kind));
}

// As reports and options spell it.
inline std::string_view nameOf(LeakKind kind) { return infoOf(kind).name; }

using LeakVisitor = std::function<void(const Block&, LeakKind)>;

// By default it costs no more than the scan.
struct LeaksQuestion {
  bool byType = false;
  bool withHanging = false;  // what hangs from each definitely lost group
  bool withContents = false;
  bool withShapeNames = false;        // types as named with no debug information, for a baseline
  bool withUnservedRequests = false;  // search the code for Valgrind's requests that had no effect
  bool withRulesOfProgram = false;    // those that it gives LeakSanitizer
  std::set<LeakKind> listed = {LeakKind::Definite, LeakKind::Indirect, LeakKind::Possible,
                               LeakKind::Garbage, LeakKind::Intentional};
  std::vector<Suppression> suppressions;

  // `visit` also sees each block that is neither still reachable nor suppressed.
  LeaksReport answer(const Analysis& analysis, const LeakVisitor& visit = {}) const;
};

inline LeaksReport answerLeaks(const Analysis& analysis, const LeakVisitor& visit = {}) {
  return LeaksQuestion().answer(analysis, visit);
}

}  // namespace memwalk
