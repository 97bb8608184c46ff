#pragma once

#include <array>

#include "report/report.hpp"

namespace memwalk {

struct LeakGroup : Tally {
  std::string kind;
  uint64_t blockBytes = 0;  // of the example
  Address example;
  std::optional<uint64_t> requested;
  std::optional<std::string> type;
  bool guessed = false;
  std::optional<Tally> holds;      // of a definitely lost group: what is indirectly lost with it
  std::vector<Group> hanging;      // the parts of that, largest first
  std::optional<uint64_t> offset;  // at which all of a possibly lost group is pointed to
  std::optional<std::string> contents;  // of the example, if they were asked for
  std::optional<bool> isNew;            // set if there was a baseline
  std::optional<Frame> callFrame;       // the entry point that `stack` called
  std::vector<Frame> stack;

  std::vector<Frame> wholeStack() const;
};

// A rule, and what it suppressed.
struct SuppressionUse : Tally {
  std::string rule;
  std::string file;
  uint64_t line = 0;
};

// What came of the hooks that a command ran as it exited.
struct TeardownReport {
  bool finished = true;
  std::optional<Tally> freed;
  Tally remaining;
};

struct LeakKindInfo;

struct LeaksReport : ReportHeader {
  static constexpr std::string_view kCommand = "leaks";

  std::optional<Tally> definite;
  std::optional<Tally> indirect;
  std::optional<Tally> possible;
  std::optional<Tally> reachable;
  std::optional<Tally> suppressed;
  std::optional<Tally> garbage;
  std::optional<Tally> intentional;
  std::optional<TeardownReport> teardown;
  std::optional<DeathReport> death;  // if a signal ended the program
  std::string by = "size";
  std::optional<std::vector<std::string>> shown;  // the kinds in `groups`, if they were chosen
  bool hasBaseline = false;
  std::vector<LeakGroup> groups;  // worst kind first, then largest
  std::vector<SuppressionUse> suppressions;
  std::vector<LeaksReport> children;  // a command's descendants, if they were asked for

  Tally tallyOf(const LeakKindInfo& kind) const;
  // Whether `groups` is meant to have that kind.
  bool lists(const LeakKindInfo& kind) const;
  Tally groupsOf(const LeakKindInfo& kind) const;
  // All of that kind, less what a baseline has.
  Tally newOf(const LeakKindInfo& kind) const;
  // Whether Valgrind would make an error of it, given the same choice of kinds.
  bool isError(const LeakGroup& group) const;
  // Those groups, and then its children's.
  std::vector<const LeakGroup*> errors() const;
};

struct LeakKindInfo {
  std::string_view name;
  std::string_view label;
  std::string_view meaning;
  std::optional<Tally> LeaksReport::*tally;
};

inline constexpr LeakKindInfo kDefinite{"definite", "definitely lost", "nothing live points to it",
                                        &LeaksReport::definite};
inline constexpr LeakKindInfo kIndirect{"indirect", "indirectly lost",
                                        "only lost blocks point to it", &LeaksReport::indirect};
inline constexpr LeakKindInfo kPossible{"possible", "possibly lost",
                                        "held only by pointers into it", &LeaksReport::possible};
inline constexpr LeakKindInfo kGarbage{"garbage", "garbage", "awaits collection: no leak",
                                       &LeaksReport::garbage};
inline constexpr LeakKindInfo kIntentional{"intentional", "kept on purpose", "so marked: no leak",
                                           &LeaksReport::intentional};
inline constexpr LeakKindInfo kReachable{"reachable", "kept", "still referenced: no leak",
                                         &LeaksReport::reachable};

// Worst first, as LeakKind has them.
inline constexpr std::array kLeakKinds = {kDefinite, kIndirect,    kPossible,
                                          kGarbage,  kIntentional, kReachable};

// A type's name with * for each offset in a module, which the next build would change.
std::string withoutOffsets(std::string type);

}  // namespace memwalk
