#include "allocators/glibc/activity.hpp"

#include <cerrno>

#include "target/code_references.hpp"

namespace memwalk::glibc {

Activity::Activity(const Instance& instance, std::span<const Thread> threads, const Memory& memory)
    : instance_(instance),
      threads_(threads),
      memory_(memory),
      arenas_(readArenaRing(instance, memory).arenas) {
  std::vector<Range> locked;
  for (const Address arena : arenas_) {
    if (memory.integer(arena, 4).value_or(0) != 0)
      locked.push_back(Range::sized(arena, instance.layout.next()));
  }
  locked_ = RangeSet(std::move(locked));
}

bool Activity::pointsAtLockedArena(const Thread& thread) const {
  const std::span<const unsigned> registers = thread.arch().registers.general;
  return std::any_of(registers.begin(), registers.end(), [&](unsigned position) {
    return locked_.overlaps(Range::sized({thread.generalRegister(position)}, 1));
  });
}

// malloc is one source file, and only that file's code names the main arena. It does so every few
// KiB, though not in the small helpers that come first.
bool Activity::isInsideMalloc(const Thread& thread) const {
  constexpr uint64_t kWidestGap = 6 * kKiB;
  constexpr uint64_t kLeadingHelpers = 2 * kKiB;
  if (thread.isExiting()) return false;
  if (thread.syscall() == thread.arch().syscalls.brk) return true;
  const Address here = thread.programCounter();
  if (!instance_.module.contains(here)) return false;
  const std::vector<Address> references = findReferences(
      thread.arch(), memory_, instance_.module.clippedTo({here - kWidestGap, here + kWidestGap}),
      Range::sized(instance_.mainArena, instance_.layout.stateBytes()));
  const auto next = std::lower_bound(references.begin(), references.end(), here);
  return next != references.end() && (next != references.begin() || *next - here < kLeadingHelpers);
}

std::vector<pid_t> Activity::updaters() const {
  const auto awakeAnd = [&](auto condition) {
    std::vector<pid_t> ids;
    for (const Thread& thread : threads_) {
      if (!thread.isBlocked() && condition(thread)) ids.push_back(thread.id());
    }
    return ids;
  };
  const auto inside = [&](const Thread& thread) { return isInsideMalloc(thread); };
  // A process with one thread takes no lock.
  if (locked_.empty()) return threads_.size() == 1 ? awakeAnd(inside) : std::vector<pid_t>();

  // A lock does not name its holder, so go from the likeliest to anyone.
  std::vector<pid_t> ids =
      awakeAnd([&](const Thread& thread) { return pointsAtLockedArena(thread); });
  if (ids.empty()) ids = awakeAnd(inside);
  if (ids.empty()) ids = awakeAnd([](const Thread& /*thread*/) { return true; });
  return ids;
}

bool Activity::mayHaveBlockInTransit(const Thread& thread) const {
  if (thread.isExiting()) return false;
  // malloc sleeps only to wait for an arena's lock, which may have been released just now. A fatal
  // signal can also cut short its calls to map memory, and these fail with EINTR.
  if (thread.isBlocked()) {
    const Address first{thread.syscallArguments().front()};
    return std::ranges::count(arenas_, first) != 0 || (thread.syscallResult() == -EINTR && first &&
                                                       first.isAligned(instance_.layout.pageBytes));
  }
  return thread.syscall() || instance_.module.contains(thread.programCounter());
}

std::vector<const Thread*> Activity::threadsWithBlocksInTransit() const {
  std::vector<const Thread*> found;
  for (const Thread& thread : threads_) {
    if (mayHaveBlockInTransit(thread)) found.push_back(&thread);
  }
  return found;
}

}  // namespace memwalk::glibc
