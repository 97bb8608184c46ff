#include "graph/unseen_pointers.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk {
namespace {

bool waitsInEpoll(const Thread& thread) {
  return std::ranges::count(thread.arch().syscalls.epollWaits, thread.syscall().value_or(-1)) != 0;
}

}  // namespace

UnseenPointers UnseenPointers::of(const Target& target) {
  const auto isUnknown = [&](unsigned position) {
    return std::ranges::count(target.arch->syscalls.arguments, position) == 0;
  };
  UnseenPointers unseen{target.sleepers.size() *
                        std::ranges::count_if(target.arch->registers.calleeSaved, isUnknown)};
  if (target.kernelPointers) {
    unseen.inRings = target.kernelPointers->unreadable;
    return unseen;
  }
  if (std::ranges::count(target.regions, "anon_inode:[io_uring]", &Region::name) != 0)
    unseen.inRings = KernelPointers::kAnyNumber;
  unseen.inEpoll = std::ranges::any_of(target.threads, waitsInEpoll);
  return unseen;
}

uint64_t UnseenPointers::count() const {
  return inEpoll || inRings == KernelPointers::kAnyNumber ? KernelPointers::kAnyNumber
                                                          : inRegisters + inRings;
}

Caveats UnseenPointers::describe(uint64_t blocks, bool anyIsLost) const {
  Caveats caveats;
  if (blocks == 0) return caveats;
  std::string text =
      fmt::format("Nothing in memory points to {} of the possibly lost.", counted(blocks, "block"));
  if (inRegisters != 0) {
    text +=
        " A register of a thread that was left asleep might: stopping it would have delayed a "
        "timer or cut a transfer short. memwalk leaks -- COMMAND has every register.";
  }
  if (inRings != 0) text += " The user_data of an io_uring request might, and cannot be read.";
  if (inEpoll)
    text += " The data of an epoll entry might. A core lacks that; memwalk snapshot keeps it.";
  if (blocks > count())
    text += fmt::format(" At least {} of them are lost, but which is not known.",
                        formatCount(blocks - count()));
  const bool mayHideVerdict =
      count() == KernelPointers::kAnyNumber || (blocks > count() && !anyIsLost);
  mayHideVerdict ? caveats.incomplete(text) : caveats.warn(text);
  return caveats;
}

}  // namespace memwalk
