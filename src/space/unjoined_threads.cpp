#include "space/unjoined_threads.hpp"

#include <map>

#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

// The start routine's place in a thread's descriptor varies by release. It comes after the thread's
// result and its keys' values, and is the last pointer to code before the bounds of the stack.
Address startRoutineOf(const ThreadStack& stack, const Program& program) {
  const unsigned word = program.memory.wordBytes();
  Address routine;
  std::vector<std::byte> fields(4 * kKiB);
  program.memory.read(stack.descriptor, fields);
  for (uint64_t offset = 0; offset < fields.size(); offset += word) {
    const Address value{field(fields, offset, word)};
    if (value == stack.range.start) return routine;
    if (const Region* region = program.target.regionAt(value);
        region != nullptr && region->executable)
      routine = value;
  }
  return {};
}

}  // namespace

UnjoinedThreads findUnjoinedThreads(const Program& program) {
  UnjoinedThreads threads;
  std::map<Address, uint64_t> counts;
  for (const ThreadStack& stack : findThreadStacks(program.target, program.memory)) {
    if (!stack.isUnjoined) continue;
    threads.stacks.add(stack.range.size());
    ++counts[startRoutineOf(stack, program)];
  }
  for (const auto& [routine, count] : counts) {
    if (count > threads.stacks.blocks / 2) threads.startRoutine = routine;
  }
  return threads;
}

}  // namespace memwalk
