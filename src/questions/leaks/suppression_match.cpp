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
  // Blocks that agree in all of these match the same rule.
  using MatchKey = std::tuple<LeakKind, std::optional<uint32_t>, const Type*, const Type*, uint64_t,
                              std::optional<uint64_t>, const char*>;
  std::map<MatchKey, uint32_t> verdicts;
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

// Gives each leak that hangs from another the match of that one. Unsuppressed heads choose first,
// so what is left hangs from suppressed blocks alone.
void claimHanging(const LeakList& list, std::span<SuppressionMatch> matches) {
  // A member's claimant is another member, or one of these. The search reads nothing else.
  constexpr Subgraph::Member kUnclaimedIndirect = UINT32_MAX;
  constexpr Subgraph::Member kUnclaimedPossible = UINT32_MAX - 1;
  const std::span<const Leak> leaks = list.leaks();
  std::vector<BlockNumber> blocks;
  std::vector<uint32_t> positions;
  std::vector<Subgraph::Member> claimants;
  blocks.reserve(leaks.size());
  positions.reserve(leaks.size());
  claimants.reserve(leaks.size());
  for (uint32_t position = 0; position < leaks.size(); ++position) {
    const Leak& leak = leaks[position];
    if (leak.kind > LeakKind::Possible) continue;
    const bool isOwn =
        leak.isHead || leak.kind == LeakKind::Definite || matches[position].isSuppressed();
    claimants.push_back(isOwn ? static_cast<Subgraph::Member>(blocks.size())
                        : leak.kind == LeakKind::Possible ? kUnclaimedPossible
                                                          : kUnclaimedIndirect);
    blocks.push_back(leak.block);
    positions.push_back(position);
  }
  const Analysis& analysis = list.analysis();
  Subgraph graph(analysis.heap().index, {analysis.target(), analysis.stacks()}, blocks);
  // A lost block leads to the indirectly lost, and a possibly lost one to the possibly lost.
  const auto claimFrom = [&](Subgraph::Member head) {
    const Subgraph::Member wanted =
        leaks[positions[head]].kind == LeakKind::Possible ? kUnclaimedPossible : kUnclaimedIndirect;
    graph.follow(head, [&](Subgraph::Member member) {
      if (claimants[member] != wanted) return false;
      claimants[member] = head;
      return true;
    });
  };
  for (Subgraph::Member member = 0; member < positions.size(); ++member) {
    const uint32_t position = positions[member];
    if (!leaks[position].isHead || matches[position].isSuppressed()) continue;
    matches[position].head = position;
    claimFrom(member);
  }
  for (Subgraph::Member member = 0; member < positions.size(); ++member) {
    if (matches[positions[member]].isSuppressed()) claimFrom(member);
  }
  for (Subgraph::Member member = 0; member < positions.size(); ++member) {
    if (claimants[member] < positions.size())
      matches[positions[member]] = matches[positions[claimants[member]]];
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
