#include "inspect/leaks/leak_list.hpp"

#include "inspect/leaks/inherited_blocks.hpp"

namespace memwalk {
namespace {

std::vector<Leak> withReachable(const std::vector<Leak>& leaks, BlockNumber count) {
  std::vector<Leak> all(count);
  for (BlockNumber block = 0; block < count; ++block) all[block] = {block, LeakKind::Reachable};
  for (const Leak& leak : leaks) all[leak.block] = leak;
  return all;
}

bool needsTypes(const LeaksQuestion& question) {
  return question.byType || std::ranges::count(question.suppressions, Suppression::Test::Type,
                                               &Suppression::test) != 0;
}

}  // namespace

LeakList::LeakList(const Subject& subject, const Roots& roots, const LeaksQuestion& question)
    : subject_(subject),
      leaks_(findLeaks(subject.target, subject.heap.index, roots, subject.stacks.get())),
      caveats_(doubtLeaksOfUncopiedThreads(subject, roots, leaks_)) {
  const BlockIndex& index = subject.heap.index;
  if (question.listed.contains(LeakKind::Reachable)) leaks_ = withReachable(leaks_, index.size());
  if (!needsTypes(question)) return;
  // Lost blocks tell each other's types, so all of them are read, whichever are listed.
  std::vector<BlockNumber> typed;
  for (const Leak& leak : leaks_) {
    if (leak.kind <= LeakKind::Possible || question.listed.contains(leak.kind))
      typed.push_back(leak.block);
  }
  if (!typed.empty()) types_.emplace(subject.target, index, roots, TypingOptions{.only = typed});
}

std::span<const Frame> LeakList::framesOf(uint32_t stack) {
  const auto [known, isNew] = frames_.try_emplace(stack);
  if (isNew) known->second = subject_.stacks->framesOf(stack);
  return known->second;
}

}  // namespace memwalk
