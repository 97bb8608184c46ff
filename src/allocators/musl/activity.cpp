#include "allocators/musl/activity.hpp"

#include "target/code_references.hpp"

namespace memwalk::musl {

// No symbol says where mallocng's code is, but none of it is far from a use of the context.
bool runsNearItsCode(const State& state, const Thread& thread, const Memory& memory) {
  constexpr uint64_t kReach = kKiB;
  const Range around = Range::sized(thread.programCounter() - kReach, 2 * kReach);
  return thread.isAwake() && !findReferences(thread.arch(), memory, around, state.context).empty();
}

// A thread inside mallocng has a register that points at a group's record. A callee-saved register
// is proof; any other may be left over from a call that has returned.
bool isInside(const State& state, const Thread& thread, const Memory& memory) {
  if (!thread.isAwake()) return false;
  const auto hasRecordIn = [&](std::span<const unsigned> registers) {
    return std::any_of(registers.begin(), registers.end(), [&](unsigned position) {
      return state.isInMetaArea({thread.generalRegister(position)}, memory);
    });
  };
  const Arch::Registers& registers = thread.arch().registers;
  return hasRecordIn(registers.calleeSaved) ||
         (runsNearItsCode(state, thread, memory) && hasRecordIn(registers.general));
}

}  // namespace memwalk::musl
