#include "allocators/mimalloc/activity.hpp"

namespace memwalk::mimalloc {
namespace {

bool isInSegmentHeader(const State& state, Address address, const Memory& memory) {
  const Address segment = address.alignedDown(kSegmentBytes);
  if (!segment || address - segment >= kSliceBytes) return false;
  const uint64_t cookie = state.cookie ^ segment.value;
  return memory.word(segment + kSegment209.cookie) == cookie ||
         memory.word(segment + kSegment219.cookie) == cookie;
}

bool runsIn(Range library, const Thread& thread, const Memory& memory) {
  return library.contains(thread.programCounter()) ||
         library.contains(memory.pointer(thread.stackPointer()));
}

// A thread in a function that mimalloc has called shows mimalloc's return address, or one of its
// pointers in a callee-saved register. Other registers prove nothing: they may be stale.
bool isInside(const State& state, const Thread& thread, const Memory& memory) {
  if (state.isLibrary && runsIn(state.module, thread, memory)) return true;
  return std::ranges::any_of(thread.arch().registers.calleeSaved, [&](unsigned position) {
    return isInSegmentHeader(state, {thread.generalRegister(position)}, memory);
  });
}

}  // namespace

std::vector<pid_t> threadsInside(const State& state, std::span<const Thread> threads,
                                 const Memory& memory) {
  std::vector<pid_t> inside;
  for (const Thread& thread : threads) {
    if (thread.isAwake() && isInside(state, thread, memory)) inside.push_back(thread.id());
  }
  return inside;
}

std::vector<pid_t> threadsInLibrary(Range library, std::span<const Thread> threads,
                                    const Memory& memory) {
  std::vector<pid_t> inside;
  for (const Thread& thread : threads) {
    if (thread.isAwake() && runsIn(library, thread, memory)) inside.push_back(thread.id());
  }
  return inside;
}

}  // namespace memwalk::mimalloc
