#include "target/musl_threads.hpp"

namespace memwalk {
namespace {

// Positions of words in `struct pthread`, which starts with its own address.
constexpr uint64_t kPrevious = 2;
constexpr uint64_t kNext = 3;
constexpr uint64_t kThreadId = 6;
// The fields that describe the stack follow so many words and bytes, and one word more until 1.2.1.
constexpr uint64_t kWordsBeforeStack = 7;
constexpr uint64_t kBytesBeforeStack = 16;
enum StackField : uint64_t { MappingStart, MappingBytes, StackTop, StackBytes, GuardBytes };

// Thread-local variables that need more room than this are kept off a stack that the program gave.
constexpr uint64_t kMostTakenFromStack = 2 * kKiB;

Range stackDescribedAt(Address fields, Address descriptor, const Memory& memory) {
  const auto value = [&](StackField which) {
    return memory.word(fields + which * memory.wordBytes());
  };
  const Range mapping = Range::sized({value(MappingStart)}, value(MappingBytes));
  const Address top{value(StackTop)};
  const Range stack{top - value(StackBytes), top};
  if (stack.empty()) return {};
  if (!mapping.start) return descriptor - top < kMostTakenFromStack ? stack : Range();
  if (!mapping.start.isAligned(kSmallestPageBytes) || !mapping.end.isAligned(kSmallestPageBytes) ||
      !mapping.contains(descriptor)) {
    return {};
  }
  if (!mapping.overlaps(stack)) return value(GuardBytes) == 0 ? stack : Range();
  return stack.start == mapping.start + value(GuardBytes) && top <= descriptor ? mapping : Range();
}

// The descriptors form a ring. glibc's start with their own address too, but have no such links.
bool isMuslDescriptor(Address self, const Memory& memory) {
  const auto follow = [&](Address from, uint64_t link) {
    return memory.pointer(from + link * memory.wordBytes());
  };
  return self && memory.pointer(self) == self && follow(follow(self, kPrevious), kNext) == self;
}

}  // namespace

bool isMuslThread(const Thread& thread, const Memory& memory) {
  return isMuslDescriptor(thread.threadPointer(), memory);
}

std::optional<pid_t> muslThreadId(Address descriptor, const Memory& memory) {
  constexpr uint64_t kLargestId = 4 * kMiB;
  if (!isMuslDescriptor(descriptor, memory) ||
      memory.pointer(descriptor + memory.wordBytes()) == descriptor)
    return std::nullopt;
  // Until 1.2.1, an unused word came before it.
  for (const uint64_t position : {kThreadId, kThreadId + 1}) {
    const uint64_t id = memory.integer(descriptor + position * memory.wordBytes(), 4).value_or(0);
    if (id != 0 && id <= kLargestId) return static_cast<pid_t>(id);
  }
  return std::nullopt;
}

bool hasMuslThreads(const Target& target, const Memory& memory) {
  return std::any_of(target.threads.begin(), target.threads.end(),
                     [&](const Thread& thread) { return isMuslThread(thread, memory); });
}

Range muslStackOf(const Thread& thread, const Memory& memory) {
  const Address self = thread.threadPointer();
  if (!self || memory.pointer(self) != self) return {};
  const Address fields = self + kWordsBeforeStack * memory.wordBytes() + kBytesBeforeStack;
  const Range stack = stackDescribedAt(fields, self, memory);
  return stack.empty() ? stackDescribedAt(fields + memory.wordBytes(), self, memory) : stack;
}

}  // namespace memwalk
