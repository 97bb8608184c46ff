#include "questions/leaks/leaks_report.hpp"

namespace memwalk {

std::vector<Frame> LeakGroup::wholeStack() const {
  std::vector<Frame> frames = stack.frames();
  if (callFrame) frames.insert(frames.begin(), callFrame->jsonForm());
  return frames;
}

uint64_t LeakGroup::heldBytesAsRequested() const {
  return holdsRequested.value_or(holds.value_or(Tally()).bytes);
}

size_t LeakGroup::severity() const {
  return kLeakKinds.end() - std::ranges::find(kLeakKinds, kind, &LeakKindInfo::name);
}

Tally LeaksReport::tallyOf(const LeakKindInfo& kind) const {
  return (this->*kind.tally).value_or(Tally());
}

bool LeaksReport::lists(const LeakKindInfo& kind) const {
  return shown ? std::ranges::count(*shown, kind.name) != 0 : kind.name != kReachable.name;
}

Tally LeaksReport::groupsOf(const LeakKindInfo& kind) const {
  Tally total;
  for (const LeakGroup& group : groups) {
    if (group.kind == kind.name) total += group;
  }
  return total;
}

Tally LeaksReport::requestedOf(const LeakKindInfo& kind) const {
  if (kind.name == kReachable.name) {
    Tally total;
    for (const LeakGroup& group : groups) {
      if (group.kind == kind.name && !group.isOfRuntime)
        total += {group.blocks, group.requested.value_or(group.bytes)};
    }
    return total;
  }
  Tally total = tallyOf(kind);
  if (!requested) return total;
  if (kind.name == kDefinite.name) total.bytes = requested->definite;
  if (kind.name == kIndirect.name) total.bytes = requested->indirect;
  if (kind.name == kPossible.name) total.bytes = requested->possible;
  if (kind.name == kSuppressed.name) total.bytes = requested->suppressed;
  return total;
}

Tally LeaksReport::newOf(const LeakKindInfo& kind) const {
  Tally total = tallyOf(kind);
  for (const LeakGroup& group : groups) {
    if (group.kind == kind.name && (group.isNew == false || group.isOfRuntime))
      total = total - group;
  }
  return total;
}

bool LeaksReport::isError(const LeakGroup& group) const {
  const auto is = [&](const LeakKindInfo& kind) { return group.kind == kind.name && lists(kind); };
  return group.isNew != false && !group.isOfRuntime &&
         (is(kDefinite) || is(kPossible) || (shown && (is(kIndirect) || is(kReachable))));
}

std::vector<const LeakGroup*> LeaksReport::errors() const {
  std::vector<const LeakGroup*> found;
  for (const LeakGroup& group : groups) {
    if (isError(group)) found.push_back(&group);
  }
  for (const LeaksReport& child : children)
    std::ranges::copy(child.errors(), std::back_inserter(found));
  return found;
}

std::string withoutOffsets(std::string type) {
  constexpr std::string_view kOffset = "+0x";
  for (size_t at = 0; (at = type.find(kOffset, at)) != std::string::npos;)
    type.replace(at, type.find_first_not_of("0123456789abcdef", at + kOffset.size()) - at, "+*");
  return type;
}

}  // namespace memwalk
