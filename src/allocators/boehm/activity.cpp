#include "allocators/boehm/activity.hpp"

#include "allocators/boehm/state.hpp"

namespace memwalk::boehm {
namespace {

// The start of glibc's pthread_mutex_t.
struct Mutex {
  static constexpr uint64_t kOwner = 8;  // after the lock and a count of recursions
  static constexpr uint64_t kUsers = 12;
  static constexpr uint64_t kBytes = 16;
  static constexpr uint64_t kHeld = 1;
  static constexpr uint64_t kContended = 2;
};

std::optional<pid_t> ownerOf(Bytes mutex) {
  const auto lock = load<uint64_t>(mutex.data());
  if ((lock != Mutex::kHeld && lock != Mutex::kContended) || field(mutex, Mutex::kUsers, 4) == 0)
    return std::nullopt;
  return load<pid_t>(&mutex[Mutex::kOwner]);
}

bool has(const std::vector<pid_t>& ids, const Thread& thread) {
  return std::find(ids.begin(), ids.end(), thread.id()) != ids.end();
}

}  // namespace

Activity::Activity(const Module& collector) {
  const std::optional<Range> arrays = collector.exported("GC_arrays");
  if (isLibgc(collector)) code_ = collector.range();
  if (const std::optional<Range> lock = collector.exported("GC_allocate_ml")) {
    locks_ = RangeSet({*lock}) & collector.data();
  } else if (isLibgc(collector) && arrays) {
    locks_ = collector.data() - RangeSet({*arrays});
  }
}

std::vector<pid_t> Activity::lockHolders(std::span<const Thread> threads,
                                         const Memory& memory) const {
  constexpr uint64_t kMostSearched = 1 * kMiB;
  std::vector<pid_t> holders;
  for (const Range range : locks_) {
    std::vector<std::byte> bytes(std::min(range.size(), kMostSearched));
    memory.read(range.start.alignedDown(kWordBytes), bytes);
    for (size_t at = 0; at + Mutex::kBytes <= bytes.size(); at += kWordBytes) {
      const std::optional<pid_t> owner = ownerOf(Bytes(bytes).subspan(at, Mutex::kBytes));
      const auto owns = [&](const Thread& thread) { return thread.id() == owner; };
      if (owner && std::any_of(threads.begin(), threads.end(), owns)) holders.push_back(*owner);
    }
  }
  return holders;
}

bool Activity::isRunning(const Thread& thread, const Memory& memory) const {
  if (code_.empty() || !thread.isAwake()) return false;
  // The thread may also be in memset, which keeps nothing on the stack but its return address.
  return code_.contains(thread.programCounter()) ||
         code_.contains(memory.pointer(thread.stackPointer()));
}

std::vector<pid_t> Activity::busyThreads(std::span<const Thread> threads,
                                         const Memory& memory) const {
  const std::vector<pid_t> holders = lockHolders(threads, memory);
  std::vector<pid_t> busy;
  for (const Thread& thread : threads) {
    // A thread that sleeps while it holds the lock is collecting, and waits for the others to
    // answer its signal or to mark. That can take long, and leaves the lists as they are.
    if (thread.isBlocked()) continue;
    if (has(holders, thread) || (threads.size() == 1 && isRunning(thread, memory)))
      busy.push_back(thread.id());
  }
  return busy;
}

}  // namespace memwalk::boehm
