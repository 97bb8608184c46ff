#include "questions/leaks/leak_list.hpp"

namespace memwalk {
namespace {

std::vector<Leak> withReachable(std::span<const Leak> leaks, BlockNumber count) {
  std::vector<Leak> all(count);
  for (BlockNumber block = 0; block < count; ++block) all[block] = {block, LeakKind::Reachable};
  for (const Leak& leak : leaks) all[leak.block] = leak;
  return all;
}

bool hasRuleByType(const LeaksQuestion& question) {
  return std::ranges::count(question.suppressions, Suppression::Test::Type, &Suppression::test) !=
         0;
}

// The recorder takes a client request for a call of malloc. What libmemwalk-annotate does to send
// one is no part of the program.
void removeAllocatorOfChunk(std::vector<Frame>& frames) {
  if (frames.empty()) return;
  const auto isOfLibrary = [](const Frame& frame) {
    const std::string symbol = frame.symbol.value_or("");
    return symbol.starts_with("memwalkChecker") || symbol.starts_with("memwalk_") ||
           symbol.starts_with("allocAndLeave") ||
           frame.module.value_or("").starts_with("libmemwalk-annotate");
  };
  frames.front() = Frame();
  frames.erase(frames.begin() + 1, std::find_if_not(frames.begin() + 1, frames.end(), isOfLibrary));
}

}  // namespace

LeakList::LeakList(const Analysis& analysis, const LeaksQuestion& question)
    : analysis_(analysis),
      leaks_(analysis.reachability().leaks),
      chunks_(analysis.annotations().chunks) {
  for (const Zone& zone : analysis.heap().zones)
    pools_.push_back(zone.allocator == "pool" ? &zone : nullptr);
  for (const Annotations::Chunk& chunk : chunks_) stacksOfChunks_.insert(chunk.stack);
  if (question.listed.contains(LeakKind::Reachable))
    leaks_ = withReachable_ = withReachable(leaks_, analysis.heap().index.size());
  if (!question.byType && !hasRuleByType(question)) return;
  // Lost blocks tell each other's types, so all of them are read, whichever are listed.
  std::vector<BlockNumber> typed;
  typed.reserve(leaks_.size());
  for (const Leak& leak : leaks_) {
    if (leak.kind <= LeakKind::Possible || question.listed.contains(leak.kind))
      typed.push_back(leak.block);
  }
  if (typed.empty()) return;
  types_ = analysis.findTypes({.withHolders = true,
                               .only = typed,
                               .hasReachable = question.listed.contains(LeakKind::Reachable)});
  if (question.withShapeNames || hasRuleByType(question))
    shapes_ = analysis.findTypes({.withHolders = true, .only = typed, .byShapeAlone = true});
}

const Zone* LeakList::poolOf(const Block& block) const {
  return block.zone < pools_.size() ? pools_[block.zone] : nullptr;
}

std::optional<AllocationStacks::Allocation> LeakList::allocationOf(const Block& block) const {
  if (poolOf(block) == nullptr)
    return findAllocation(analysis_.stacks(), *block.span, block.range.start);
  // The first chunk of a pool inside another starts where the outer one does.
  const auto chunk = std::ranges::lower_bound(chunks_, block.range, {}, &Annotations::Chunk::range);
  if (analysis_.stacks() == nullptr || chunk == chunks_.end() ||
      chunk->range.start != block.range.start || chunk->stack == 0)
    return std::nullopt;
  return AllocationStacks::Allocation{chunk->stack, chunk->range.size()};
}

std::vector<Frame> LeakList::framesOf(uint32_t stack) const {
  std::vector<Frame> frames = analysis_.stacks()->framesOf(stack);
  if (stacksOfChunks_.contains(stack)) removeAllocatorOfChunk(frames);
  return frames;
}

}  // namespace memwalk
