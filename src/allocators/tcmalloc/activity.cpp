#include "allocators/tcmalloc/activity.hpp"

#include <linux/futex.h>

namespace memwalk::tcmalloc {
namespace {

// This goes by the call's arguments alone, because they stay in their registers after the call, and
// a restarted call has another number. No lock of libc's waits in this way with a timeout.
bool waitsForLock(const State& state, const Thread& thread) {
  const auto [lock, operation, expected, timeout, otherLock, bits] = thread.syscallArguments();
  constexpr uint32_t kHeldWithSleepers = 2;
  return thread.syscall() && timeout != 0 &&
         static_cast<uint32_t>(operation) == FUTEX_WAIT_PRIVATE &&
         static_cast<uint32_t>(expected) == kHeldWithSleepers &&
         state.data.contains(Range::sized({lock}, kCountBytes));
}

// A callee-saved register is never stale, and keeps its value while tcmalloc calls libc.
bool pointsAtState(const State& state, const Thread& thread) {
  const std::span<const unsigned> registers = thread.arch().registers.calleeSaved;
  constexpr uint64_t kLeadingBytes = 16;  // by 2.16 the page heap begins with its lock
  const Range pageHeap{state.pageHeap.start - kLeadingBytes, state.pageHeap.end};
  return std::any_of(registers.begin(), registers.end(), [&](unsigned position) {
    const Address value{thread.generalRegister(position)};
    return state.centralLists.contains(value) || pageHeap.contains(value);
  });
}

bool isInside(const State& state, const Thread& thread) {
  const bool runsItsCode = state.isLibrary && state.module.contains(thread.programCounter());
  return waitsForLock(state, thread) ||
         (thread.isAwake() && (runsItsCode || pointsAtState(state, thread)));
}

bool isAnyListLocked(const State& state, const Memory& memory) {
  std::vector<std::byte> lists(state.centralLists.size());
  memory.read(state.centralLists.start, lists);
  for (uint64_t at = 0; at < lists.size(); at += CentralList::kBytes) {
    if (field(lists, at + CentralList::kLock, kCountBytes) != 0) return true;
  }
  return false;
}

}  // namespace

bool mayBeInFastPath(const State& state, const Thread& thread) {
  return !state.isLibrary && !thread.syscall();
}

std::vector<pid_t> threadsInside(const State& state, std::span<const Thread> threads,
                                 const Memory& memory) {
  std::vector<pid_t> inside;
  std::vector<pid_t> awake;
  bool allWait = true;
  for (const Thread& thread : threads) {
    if (thread.isAwake() || waitsForLock(state, thread)) awake.push_back(thread.id());
    if (!isInside(state, thread)) continue;
    inside.push_back(thread.id());
    allWait = allWait && waitsForLock(state, thread);
  }
  // A lock does not name its holder. If no thread was seen inside, any may hold it.
  if (!allWait || awake.empty()) return inside;
  return !inside.empty() || isAnyListLocked(state, memory) ? awake : inside;
}

std::vector<Address> recentWords(const State& state, std::span<const Thread> threads,
                                 const Memory& memory) {
  constexpr uint64_t kFrameWords = 32;
  std::vector<Address> words;
  for (const Thread& thread : threads) {
    if (!thread.isAwake() && !waitsForLock(state, thread)) continue;
    for (const unsigned position : thread.arch().registers.general) {
      words.push_back({thread.generalRegister(position)});
    }
    for (uint64_t slot = 0; slot < kFrameWords; ++slot) {
      words.push_back(memory.pointer(thread.stackPointer() + slot * kWordBytes));
    }
  }
  std::sort(words.begin(), words.end());
  return words;
}

}  // namespace memwalk::tcmalloc
