#pragma once

#include <array>

#include "report/crash_rows.hpp"
#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk {

// The allocator's entry point that a stack called. It is a Stack of one frame, since a Frame would
// be a third of the size of a LeakGroup.
struct CallFrame {
  using JsonForm = Frame;

  CallFrame() = default;
  explicit CallFrame(const Frame& frame) : stack(std::vector{frame}) {}
  CallFrame(const Frame& frame, FramePool& pool) : stack(pool.makeStack({&frame, 1})) {}
  Frame jsonForm() const { return stack.frames().front(); }

  Stack stack;
};

struct LeakGroup : Tally {
  std::string kind;
  uint64_t blockBytes = 0;  // of the example
  Address example;
  std::optional<uint64_t> requested;
  std::optional<std::string> type;
  bool guessed = false;
  std::optional<bool> isOfRuntime;  // set if the C or C++ library keeps it for its own use
  std::optional<bool> isNew;        // set if there was a baseline
  std::optional<std::string> pool;  // that its blocks are chunks of
  std::optional<uint64_t> holdsRequested;
  std::optional<Tally> holds;      // of a definitely lost group: what is indirectly lost with it
  std::vector<Group> hanging;      // the parts of that, largest first
  std::optional<uint64_t> offset;  // at which all of a possibly lost group is pointed to
  std::optional<std::string> contents;  // of the example, if they were asked for
  std::optional<CallFrame> callFrame;
  Stack stack;
  std::optional<uint64_t> samples;       // of a sampled recording: its blocks that have stacks
  std::optional<uint64_t> stackSamples;  // and those of them that have `stack`
  std::vector<std::string> shapes;    // for a baseline: its blocks' types with no debug information
  std::optional<uint64_t> pid;        // in a service: the process that `example` is in
  std::optional<uint64_t> processes;  // and how many have this leak

  std::vector<Frame> wholeStack() const;
  uint64_t heldBytesAsRequested() const;
  // Higher for a worse kind, and 0 for a kind that is not known.
  size_t severity() const;

  static void jsonFields(auto& self, auto& field) {
    field("kind", self.kind);
    Tally::jsonFields(self, field);
    field("block_bytes", self.blockBytes);
    field("example", self.example);
    field("requested", self.requested);
    field("type", self.type);
    field("guessed", self.guessed);
    field("holds", self.holds);
    field("hanging", self.hanging);
    field("offset", self.offset);
    field.ifSet("contents", self.contents);
    field.ifSet("new", self.isNew);
    field.ifSet("call_frame", self.callFrame);
    field("stack", self.stack);
    field.ifSet("samples", self.samples);
    field.ifSet("stack_samples", self.stackSamples);
    field.ifSet("pid", self.pid);
    field.ifSet("processes", self.processes);
    field.ifSet("holds_requested", self.holdsRequested);
    field.ifSet("pool", self.pool);
    field.ifSet("runtime", self.isOfRuntime);
  }
};

// A rule, and what it suppressed.
struct SuppressionUse : Tally {
  std::string rule;
  std::string file;
  uint64_t line = 0;

  static void jsonFields(auto& self, auto& field) {
    field("rule", self.rule);
    field("file", self.file);
    field("line", self.line);
    Tally::jsonFields(self, field);
  }
};

// The result of the teardown hooks that a command ran as it exited.
struct TeardownReport {
  bool finished = true;
  std::optional<Tally> freed;
  Tally remaining;

  static void jsonFields(auto& self, auto& field) {
    field("finished", self.finished);
    field("freed", self.freed);
    field("remaining", self.remaining);
  }
};

// The bytes that the program asked for, which are what Valgrind and LeakSanitizer count. A block
// with no record counts with its whole size.
struct RequestedBytes {
  uint64_t definite = 0;
  uint64_t indirect = 0;
  uint64_t possible = 0;
  uint64_t suppressed = 0;

  static void jsonFields(auto& self, auto& field) {
    field("definite", self.definite);
    field("indirect", self.indirect);
    field("possible", self.possible);
    field("suppressed", self.suppressed);
  }
};

struct LeakKindInfo;

struct LeaksReport : ReportHeader {
  static constexpr std::string_view kCommand = "leaks";
  static const ReportType& reportType();

  std::optional<Tally> definite;
  std::optional<Tally> indirect;
  std::optional<Tally> possible;
  std::optional<Tally> reachable;
  std::optional<Tally> suppressed;
  std::optional<Tally> garbage;
  std::optional<Tally> intentional;
  std::optional<RequestedBytes> requested;  // if there was a recording
  std::optional<TeardownReport> teardown;
  std::optional<DeathReport> death;  // if a signal ended the program
  std::vector<DamageReport> damage;
  std::string by = "size";
  std::optional<std::vector<std::string>> shown;  // the kinds in `groups`, if they were chosen
  bool hasBaseline = false;
  std::vector<LeakGroup> groups;                  // worst kind first, then largest
  std::optional<std::vector<std::string>> notes;  // on the cause of some of them
  std::vector<SuppressionUse> suppressions;
  std::vector<LeaksReport> children;  // a command's descendants, if they were asked for

  // Definitely and indirectly.
  Tally lost() const { return definite.value_or(Tally()) + indirect.value_or(Tally()); }
  Tally tallyOf(const LeakKindInfo& kind) const;
  // Whether `groups` is meant to have that kind.
  bool lists(const LeakKindInfo& kind) const;
  Tally groupsOf(const LeakKindInfo& kind) const;
  // The blocks of that kind, with the bytes requested if those are known. Of the kept, only those
  // that are listed, and not the runtime's own.
  Tally requestedOf(const LeakKindInfo& kind) const;
  // All of that kind, less what a baseline has and the runtime's own.
  Tally newOf(const LeakKindInfo& kind) const;
  // Whether Valgrind would make an error of it, given the same choice of kinds.
  bool isError(const LeakGroup& group) const;
  // Those groups, and then its children's.
  std::vector<const LeakGroup*> errors() const;

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("definite", self.definite);
    field("indirect", self.indirect);
    field("possible", self.possible);
    field("reachable", self.reachable);
    field("suppressed", self.suppressed);
    field("garbage", self.garbage);
    field("intentional", self.intentional);
    field.ifSet("requested", self.requested);
    field.ifSet("teardown", self.teardown);
    field.ifSet("death", self.death);
    field("damage", self.damage);
    field.ifSet("notes", self.notes);
    field("by", self.by);
    field.ifSet("shown", self.shown);
    field("baseline", self.hasBaseline);
    field("children", self.children);
    field("suppressions", self.suppressions);
    field.rows("groups", self.groups);
  }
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

// Not a kind of block, but a row of the totals.
inline constexpr LeakKindInfo kSuppressed{"suppressed", "suppressed", "by a rule",
                                          &LeaksReport::suppressed};

// Worst first, as LeakKind has them.
inline constexpr std::array kLeakKinds = {kDefinite, kIndirect,    kPossible,
                                          kGarbage,  kIntentional, kReachable};

// A type's name with * for each offset in a module, which the next build would change.
std::string withoutOffsets(std::string type);

namespace text {
void write(const LeaksReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const LeaksReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk
