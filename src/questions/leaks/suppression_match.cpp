#include "questions/leaks/suppression_match.hpp"

#include "graph/hanging_blocks.hpp"

namespace memwalk {
namespace {

std::string_view classModuleOf(const Block& block, const Target& target) {
  if (block.bytes < target.image->wordBytes()) return {};
  const Region* region = target.regionAt(target.image->pointer(block.range.start));
  return region != nullptr && region->isFileBacked() ? region->path() : std::string_view();
}

void matchSuppressions(LeakList& list, std::span<const Suppression> rules,
                       std::span<SuppressionMatch> matches) {
  using Likeness = std::tuple<LeakKind, std::optional<uint32_t>, const Type*, const Type*, uint64_t,
                              std::optional<uint64_t>, const char*>;
  std::map<Likeness, uint32_t> verdicts;
  list.forEach([&](size_t position, const Leak& leak, const Block& block) {
    if (leak.kind == LeakKind::Garbage || leak.kind == LeakKind::Intentional) return;
    const Type* type = list.typeOf(block);
    Suspect suspect{.kind = leak.kind,
                    .bytes = block.bytes,
                    .classModule = classModuleOf(block, list.analysis().target())};
    suspect.type = type;
    suspect.shape = list.shapeOf(block);
    std::optional<uint32_t> stack;
    if (const auto allocation = list.allocationOf(block)) {
      stack = allocation->stack;
      suspect.requested = allocation->requested;
      suspect.stack = list.framesOf(allocation->stack);
    }
    const auto [verdict, isNew] =
        verdicts.try_emplace({leak.kind, stack, type, suspect.shape, block.bytes, suspect.requested,
                              suspect.classModule.data()},
                             SuppressionMatch::kNone);
    for (uint32_t rule = 0;
         isNew && rule < rules.size() && verdict->second == SuppressionMatch::kNone; ++rule) {
      if (rules[rule].matches(suspect)) verdict->second = rule;
    }
    matches[position].rule = verdict->second;
  });
}

// Unsuppressed heads choose first, so what is left hangs from suppressed blocks alone.
void claimHanging(const LeakList& list, std::span<SuppressionMatch> matches) {
  const std::span<const Leak> leaks = list.leaks();
  HangingBlocks hanging(*list.analysis().target().image, list.analysis().heap().index, leaks);
  const auto spread = [&](size_t from, SuppressionMatch match) {
    hanging.follow(from, [&](size_t position) {
      SuppressionMatch& own = matches[position];
      if (leaks[position].isHead || own.isSuppressed() || own.head != SuppressionMatch::kNone)
        return false;
      own = match;
      return true;
    });
  };
  for (uint32_t position = 0; position < leaks.size(); ++position) {
    if (!leaks[position].isHead || matches[position].isSuppressed()) continue;
    matches[position].head = position;
    spread(position, matches[position]);
  }
  for (size_t position = 0; position < leaks.size(); ++position) {
    if (matches[position].isSuppressed() && leaks[position].kind <= LeakKind::Possible)
      spread(position, matches[position]);
  }
}

}  // namespace

std::vector<SuppressionMatch> applySuppressions(LeakList& list, const LeaksQuestion& question) {
  std::vector<SuppressionMatch> matches(list.leaks().size());
  if (!question.suppressions.empty()) matchSuppressions(list, question.suppressions, matches);
  if (!question.suppressions.empty() || question.withHanging) claimHanging(list, matches);
  return matches;
}

}  // namespace memwalk
