#include "analysis/inherited_blocks.hpp"

#include "allocators/glibc/thread_arenas.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "target/uncopied_threads.hpp"

namespace memwalk {
namespace {

struct UncopiedZones {
  std::set<uint32_t> own;  // that no thread of this process has used
  bool hasOthers = true;   // those threads may have blocks elsewhere too
};

// Nothing if fork left no thread behind.
std::optional<UncopiedZones> zonesOfUncopiedThreads(const Target& target, const Heap& heap) {
  const std::vector<ThreadStack> stacks = findThreadStacks(target, *target.image);
  std::vector<Address> uncopied;
  std::vector<Address> running;
  for (const ThreadStack& stack : stacks) {
    if (isOfUncopiedThread(stack, target)) uncopied.push_back(stack.threadPointer);
    if (stack.thread != nullptr && stack.threadPointer) running.push_back(stack.threadPointer);
  }
  const bool lacksFirst = isFirstThreadUncopied(stacks, target);
  if (uncopied.empty() && !lacksFirst) return std::nullopt;
  // A new thread takes over one of their arenas, and once it has ended nothing tells which.
  if (hasEndedThreadSinceFork(stacks, target)) return UncopiedZones();

  std::set<uint32_t> zones = glibc::zonesOfThreads(target, heap, uncopied);
  if (const auto main = glibc::zoneOfMainArena(heap); main && lacksFirst) zones.insert(*main);
  for (const Thread& thread : target.threads) running.push_back(thread.threadPointer());
  bool isShared = zones.empty();
  for (const uint32_t zone : glibc::zonesOfThreads(target, heap, running))
    isShared = zones.erase(zone) != 0 || isShared;
  return UncopiedZones{std::move(zones), isShared};
}

// `rest` is what is still not reachable once the doubtful blocks count as roots. Returns how many
// blocks it made possibly lost.
uint64_t mergeDoubtful(std::span<const Leak> rest, std::vector<Leak>& leaks) {
  uint64_t count = 0;
  for (Leak& leak : leaks) {
    if (leak.kind > LeakKind::Indirect) continue;
    const auto found = std::ranges::lower_bound(rest, leak.block, {}, &Leak::block);
    if (found != rest.end() && found->block == leak.block) {
      leak = *found;
    } else {
      leak.kind = LeakKind::Possible;
    }
    count += leak.kind == LeakKind::Possible ? 1 : 0;
  }
  return count;
}

}  // namespace

Caveats doubtLeaksOfUncopiedThreads(const Analysis& analysis, std::vector<Leak>& leaks) {
  Caveats caveats;
  if (std::ranges::count(leaks, LeakKind::Definite, &Leak::kind) == 0) return caveats;
  const auto zones = zonesOfUncopiedThreads(analysis.target(), analysis.heap());
  if (!zones) return caveats;
  if (zones->hasOthers) {
    caveats.warn(
        "This process was forked from one with other threads. A block that only their registers or "
        "pthread keys pointed to may count as lost.");
  }

  Roots more = analysis.roots();
  std::vector<BlockNumber>& doubted = more.list.emplace_back(Root{Root::Kind::Library}).blocks;
  BlockIndex::Cursor cursor(analysis.heap().index);
  for (const Leak& leak : leaks) {
    if (leak.kind != LeakKind::Definite) continue;
    const Block block = cursor.seek(leak.block);
    if (zones->own.contains(block.zone)) doubted.push_back(block.number);
  }
  if (doubted.empty()) return caveats;
  const uint64_t doubtful = mergeDoubtful(
      findLeaks(analysis.heap().index, more, {analysis.target(), analysis.stacks()}), leaks);
  caveats.warn(fmt::format(
      "Nothing points to {} of the possibly lost. They belong to threads that fork did not copy, "
      "whose registers and pthread keys are gone. A check of the parent tells whether they are "
      "lost.",
      counted(doubtful, "block")));
  return caveats;
}

}  // namespace memwalk
