#include "questions/leaks/baseline.hpp"

#include <map>

#include "base/error.hpp"
#include "base/frame_text.hpp"
#include "debuginfo/demangle.hpp"
#include "questions/leaks/call_sites.hpp"

namespace memwalk {
namespace {

using CallerNames = std::vector<std::string>;

// Version 1 of reports has Rust's functions mangled, or half so. Their symbols are the same.
std::string stableNameOf(const Frame& frame) {
  if (frame.symbol && isOfRust(frame)) return demangled(*frame.symbol);
  return frame.function.value_or(frame.module.value_or(""));
}

// A frame with no name goes by its module. Empty if the allocating function has none, as in a
// stripped program, whose stacks would all look alike.
CallerNames functionsOf(const LeakGroup& group) {
  const std::vector<Frame> frames = group.stack.frames();
  if (frames.empty() || !frames.front().function) return {};
  CallerNames names;
  for (const Frame& frame : frames) {
    const std::string name = stableNameOf(frame);
    names.push_back(name.substr(0, name.find(" [clone ")));
  }
  return names;
}

std::string stableTypeOf(const LeakGroup& group) { return withoutOffsets(group.type.value_or("")); }

// The groups whose stacks have the same functions, by where those made their calls.
using GroupsByPosition = std::map<std::vector<uint64_t>, std::vector<const LeakGroup*>>;

std::vector<CallSite> callSitesOf(const GroupsByPosition& byPosition) {
  std::vector<CallSite> sites;
  for (const auto& [positions, groups] : byPosition) {
    CallSite& site = sites.emplace_back(CallSite{groups.front()->stack.frames()});
    for (const LeakGroup* group : groups) {
      site.severity = std::max(site.severity, group->severity());
      site.tally += *group;
      site.blockSizes.insert(group->blockBytes);
      site.types.insert(stableTypeOf(*group));
      for (const std::string& shape : group->shapes) site.types.insert(withoutOffsets(shape));
    }
  }
  return sites;
}

class KnownLeaks {
 public:
  explicit KnownLeaks(const LeaksReport& baseline) { learn(baseline); }

  // Those of `groups` that the baseline has.
  std::set<const LeakGroup*> among(const std::vector<LeakGroup>& groups) {
    std::set<const LeakGroup*> known;
    std::map<CallerNames, GroupsByPosition> stacks;
    for (const LeakGroup& group : groups) {
      const CallerNames functions = functionsOf(group);
      const size_t worst = worstKnown(group, functions.empty() ? byType_ : stacklessByType_);
      if (worst != 0 && worst >= group.severity()) known.insert(&group);
      if (!functions.empty()) stacks[functions][positionsOf(group.stack)].push_back(&group);
    }
    for (const auto& [functions, byPosition] : stacks) {
      const std::vector<bool> isMatched =
          matchCallSites(callSitesOf(byPosition), callSitesOf(byFunctions_[functions]));
      for (size_t site = 0; const auto& [positions, ofSite] : byPosition) {
        if (isMatched[site++]) known.insert(ofSite.begin(), ofSite.end());
      }
    }
    return known;
  }

 private:
  // The baseline may be older than the group's name, or of a build with no debug information.
  static size_t worstKnown(const LeakGroup& group, std::map<std::string, size_t>& byType) {
    size_t byShape = group.shapes.empty() ? 0 : SIZE_MAX;
    for (const std::string& shape : group.shapes)
      byShape = std::min(byShape, byType[withoutOffsets(shape)]);
    return std::max(byType[stableTypeOf(group)], byShape);
  }

  void learn(const LeaksReport& report) {
    for (const LeakGroup& group : report.groups) {
      const auto note = [&](size_t& worst) { worst = std::max(worst, group.severity()); };
      const CallerNames functions = functionsOf(group);
      note(byType_[stableTypeOf(group)]);
      if (functions.empty()) {
        note(stacklessByType_[stableTypeOf(group)]);
      } else {
        byFunctions_[functions][positionsOf(group.stack)].push_back(&group);
      }
    }
    for (const LeaksReport& child : report.children) learn(child);
  }

  std::map<CallerNames, GroupsByPosition> byFunctions_;
  // The severity of the worst group of each type.
  std::map<std::string, size_t> byType_;
  std::map<std::string, size_t> stacklessByType_;
};

}  // namespace

void requireComparable(const LeaksReport& report, const std::string& path) {
  if (!report.definite) throw Error("{} holds no leak check, as the heap could not be read.", path);
  if (report.by != "type")
    throw Error("{} has no types to compare. Save it again, without --by size.", path);
  for (const LeakKindInfo& kind : kLeakKinds) {
    if (report.lists(kind) && report.groupsOf(kind) != report.tallyOf(kind))
      throw Error("{} lists only some of its leaks. Save it again, without --top.", path);
  }
  for (const LeaksReport& child : report.children) {
    if (child.definite) requireComparable(child, path);
  }
}

void compareWithBaseline(LeaksReport& report, const LeaksReport& baseline) {
  const std::set<const LeakGroup*> known = KnownLeaks(baseline).among(report.groups);
  report.hasBaseline = true;
  for (LeakGroup& group : report.groups) group.isNew = !known.contains(&group);
}

}  // namespace memwalk
