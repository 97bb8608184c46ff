#pragma once

#include "analysis/examine.hpp"
#include "questions/leaks/leaks_question.hpp"

namespace memwalk {

using LeakKinds = std::set<LeakKind>;

// What a leak check does about the descendants of a command.
enum class ChildPolicy {
  Mention,  // they are not checked, and the report says so if there were any
  Ignore,   // they are not checked
  Report,   // they are checked, but only the command's own leaks fail the gate
  Fail,     // their leaks fail the gate too, and one that cannot be checked leaves it unchecked
};

// A gate never passes a check that was incomplete.
enum class GateResult { Pass, Fail, Unchecked };

struct LeakVerdict {
  GateResult gate = GateResult::Pass;
  // The gate passes for every process in the report, and the command did not die.
  bool isAllClear = false;
};

// Which leaks a check lists, and which make it fail.
struct LeakPolicy {
  bool wantsGate = false;
  std::optional<LeakKinds> failOn;  // definite, if unset
  std::optional<LeakKinds> show;
  ChildPolicy children = ChildPolicy::Mention;
  std::optional<LeaksReport> baseline;  // if set, only leaks that it lacks fail

  // Saying what should fail asks for a gate too.
  bool isGate() const { return wantsGate || failOn || children == ChildPolicy::Fail; }
  // The kinds that the report must list for apply(). Unset if the usual ones will do.
  std::optional<LeakKinds> neededKinds() const;
  // Marks the new groups of `report`, judges it, and then drops the groups that are not to be
  // shown.
  LeakVerdict apply(LeaksReport& report) const;
};

// Checks the descendants of a command as they end.
class ChildChecks {
 public:
  // Sets the callbacks of `options`. This object and `question` must outlive their use.
  ChildChecks(ChildPolicy policy, const LeaksQuestion& question, AnalysisOptions& options);
  ChildChecks(const ChildChecks&) = delete;
  ChildChecks& operator=(const ChildChecks&) = delete;
  ~ChildChecks() = default;

  // Adds the children's reports to the command's, and a warning for each child that was missed.
  LeaksReport addTo(LeaksReport report);

 private:
  ChildPolicy policy_;
  std::vector<LeaksReport> reports_;
  std::vector<std::string> missed_;
};

}  // namespace memwalk
