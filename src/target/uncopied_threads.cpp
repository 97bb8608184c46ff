#include "target/uncopied_threads.hpp"

#include <set>

namespace memwalk {

// glibc clears the id of such a thread, but only a thread that ends marks itself as exiting.
bool isOfUncopiedThread(const ThreadStack& stack, const Target& target) {
  constexpr uint64_t kExiting = 0x10;
  const auto isMarkedAt = [&](uint64_t offset) {
    const uint64_t flags = target.image->integer(stack.descriptor + offset, 4).value_or(kExiting);
    return flags <= UINT8_MAX && (flags & kExiting) != 0;
  };
  // Releases differ by an int in where the flags are.
  const uint64_t offset = target.arch->threadDescriptor.cancelFlags;
  // The first thread has no stack of glibc's, and is not marked when it calls pthread_exit.
  return stack.state == ThreadStack::State::Exited && !stack.range.empty() && !isMarkedAt(offset) &&
         !isMarkedAt(offset - 4);
}

bool isFirstThreadUncopied(std::span<const ThreadStack> stacks, const Target& target) {
  return std::ranges::any_of(stacks, [&](const ThreadStack& stack) {
    return stack.thread != nullptr && stack.thread->id() == target.pid && stack.descriptor &&
           stack.range.contains(stack.thread->stackPointer());
  });
}

// fork puts the uncopied threads at the front of glibc's list of free stacks, so any stack that
// comes before one of theirs was freed later.
bool hasEndedThreadSinceFork(std::span<const ThreadStack> stacks, const Target& target) {
  const uint64_t list = target.arch->threadDescriptor.list;
  std::set<Address> uncopied;
  for (const ThreadStack& stack : stacks) {
    if (isOfUncopiedThread(stack, target)) uncopied.insert(stack.descriptor);
  }
  return std::ranges::any_of(stacks, [&](const ThreadStack& stack) {
    if (stack.state == ThreadStack::State::Running || uncopied.contains(stack.descriptor))
      return false;
    return stack.state == ThreadStack::State::Exited || uncopied.empty() ||
           uncopied.contains(target.image->pointer(stack.descriptor + list) - list);
  });
}

}  // namespace memwalk
