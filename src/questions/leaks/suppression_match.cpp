#include "questions/leaks/suppression_match.hpp"

#include <map>

#include "graph/subgraph.hpp"

namespace memwalk {
namespace {

std::string_view classModuleOf(const Block& block, const Target& target) {
  if (block.bytes < target.image->wordBytes()) return {};
  const Region* region = target.regionAt(target.image->pointer(block.range.start));
  return region != nullptr && region->isFileBacked() ? region->path() : std::string_view();
}

void matchSuppressions(const LeakList& list, std::span<const Suppression> rules,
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
    }
    const auto [verdict, isNew] =
        verdicts.try_emplace({leak.kind, stack, type, suspect.shape, block.bytes, suspect.requested,
                              suspect.classModule.data()},
                             SuppressionMatch::kNone);
    if (isNew) {
      const std::vector<Frame> frames = stack ? list.framesOf(*stack) : std::vector<Frame>();
      suspect.stack = frames;
      const auto rule = std::ranges::find_if(
          rules, [&](const Suppression& each) { return each.matches(suspect); });
      if (rule != rules.end()) verdict->second = static_cast<uint32_t>(rule - rules.begin());
    }
    matches[position].rule = verdict->second;
  });
}

// Unsuppressed heads choose first, so what is left hangs from suppressed blocks alone.
void claimHanging(const LeakList& list, std::span<SuppressionMatch> matches) {
  const std::span<const Leak> leaks = list.leaks();
  std::vector<BlockNumber> blocks;
  std::vector<uint32_t> positions;  // of each member of the graph
  for (uint32_t position = 0; position < leaks.size(); ++position) {
    if (leaks[position].kind > LeakKind::Possible) continue;
    blocks.push_back(leaks[position].block);
    positions.push_back(position);
  }
  const Analysis& analysis = list.analysis();
  Subgraph graph(analysis.heap().index, {analysis.target(), analysis.stacks()}, blocks);
  // A lost block leads to the indirectly lost, and a possibly lost one to its like.
  const auto spread = [&](Subgraph::Member head) {
    const SuppressionMatch match = matches[positions[head]];
    const LeakKind wanted =
        leaks[positions[head]].kind == LeakKind::Possible ? LeakKind::Possible : LeakKind::Indirect;
    graph.follow(head, [&](Subgraph::Member member) {
      const Leak& leak = leaks[positions[member]];
      SuppressionMatch& own = matches[positions[member]];
      if (leak.kind != wanted || leak.isHead || own.isSuppressed() ||
          own.head != SuppressionMatch::kNone)
        return false;
      own = match;
      return true;
    });
  };
  for (Subgraph::Member member = 0; member < positions.size(); ++member) {
    const uint32_t position = positions[member];
    if (!leaks[position].isHead || matches[position].isSuppressed()) continue;
    matches[position].head = position;
    spread(member);
  }
  for (Subgraph::Member member = 0; member < positions.size(); ++member) {
    if (matches[positions[member]].isSuppressed()) spread(member);
  }
}

}  // namespace

std::vector<SuppressionMatch> applySuppressions(const LeakList& list,
                                                const LeaksQuestion& question) {
  std::vector<SuppressionMatch> matches(list.leaks().size());
  if (!question.suppressions.empty()) matchSuppressions(list, question.suppressions, matches);
  if (!question.suppressions.empty() || question.withHanging) claimHanging(list, matches);
  return matches;
}

}  // namespace memwalk
