#include "target/live/self/copy_from_fork.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/page_size.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/self/forked_child.hpp"
#include "target/reader_copy.hpp"

namespace memwalk {
namespace {

struct ChildRequest {
  enum class Kind : uint64_t { NextOfMaps, Contents, Residency };
  Kind kind;
  Range range;
};

constexpr uint64_t kLargestReply = 64 * kKiB;
constexpr uint64_t kPagesPerResidencyReply = 4096;
// A reply that says no. An empty one could not be told from the child's end.
constexpr std::array<std::byte, 1> kRefusal{};

// The child reads itself, as a process that is not dumpable lets nobody else do that. It must not
// allocate: its heap is the one that is being copied.
void answerParent(const Channel& channel) {
  // Only smaps has the flags that tell device memory.
  const File maps(open("/proc/self/smaps", O_RDONLY | O_CLOEXEC));
  std::array<unsigned char, kPagesPerResidencyReply + 1> buffer{};
  const auto reply = [&](const ChildRequest& request) -> Bytes {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the child is the target
    auto* const start = reinterpret_cast<std::byte*>(request.range.start.value);
    if (request.kind == ChildRequest::Kind::Contents) return {start, request.range.size()};
    // These two start with a spare byte, so that neither is ever as short as a refusal.
    ssize_t bytes = 0;
    if (request.kind == ChildRequest::Kind::NextOfMaps) {
      bytes = read(maps.descriptor(), &buffer[1], buffer.size() - 1);
    } else if (mincore(start, request.range.size(), &buffer[1]) == 0) {
      bytes = static_cast<ssize_t>(request.range.size() / hostPageBytes());
    }
    return std::as_bytes(std::span(buffer)).first(1 + std::max<ssize_t>(bytes, 0));
  };
  for (ChildRequest request{}; channel.receiveValue(request);) {
    if (!channel.send(reply(request))) channel.send(kRefusal);
  }
}

class ChildMemory final : public Memory {
 public:
  explicit ChildMemory(const Channel& channel) : Memory(sizeof(void*)), channel_(channel) {}

  bool read(Address from, std::span<std::byte> into) const override {
    MEMWALK_CHECK(into.size() > kRefusal.size() && into.size() <= kLargestReply);
    return ask({ChildRequest::Kind::Contents, Range::sized(from, into.size())}, into).size() ==
           into.size();
  }

  std::vector<Region> regions() {
    std::string maps;
    for (;;) {
      const Bytes more = ask({ChildRequest::Kind::NextOfMaps}, reply_).subspan(1);
      if (more.empty()) break;
      maps += asText(more);
    }
    std::vector<Region> regions = parseMaps(maps);
    for (Region& region : regions) region.use.reset();  // the figures are the child's own
    return regions;
  }

  RangeSet notResident(const std::vector<Region>& regions) {
    std::vector<Range> absent;
    for (const Region& region : regions) {
      if (!region.readable || !region.isAnonymous() || region.isOffLimits()) continue;
      for (Range rest = region.range; !rest.empty();) {
        const Range part =
            Range::sized(rest.start, kPagesPerResidencyReply * hostPageBytes()).clippedTo(rest);
        addAbsent(part, absent);
        rest.start = part.end;
      }
    }
    return RangeSet(std::move(absent));
  }

 private:
  Bytes ask(const ChildRequest& request, std::span<std::byte> into) const {
    const Bytes reply = channel_.sendValue(request) ? channel_.receive(into) : Bytes();
    if (reply.empty()) throw Error("the fork of this process was killed while it was being read.");
    return reply;
  }

  void addAbsent(Range range, std::vector<Range>& absent) {
    Address page = range.start;
    for (const std::byte state : ask({ChildRequest::Kind::Residency, range}, reply_).subspan(1)) {
      if ((state & std::byte{1}) == std::byte{0}) {
        if (absent.empty() || absent.back().end != page) absent.push_back({page, page});
        absent.back().end += hostPageBytes();
      }
      page += hostPageBytes();
    }
  }

  const Channel& channel_;
  std::vector<std::byte> reply_ = std::vector<std::byte>(kPagesPerResidencyReply + 1);
};

// The result's stack pointer is just below the frame of whoever calls this.
[[gnu::noinline]] Thread callingThread(const Arch& arch) {
  Thread thread(gettid(), arch,
                {.general = std::vector<std::byte>(arch.registers.count * arch.wordBytes)});
  const auto set = [&](unsigned position, const void* value) {
    thread.setGeneralRegister(position, reinterpret_cast<uintptr_t>(value));
  };
  set(arch.registers.stackPointer, __builtin_frame_address(0));
  set(arch.registers.programCounter, __builtin_return_address(0));
  set(arch.registers.threadPointer, __builtin_thread_pointer());
  thread.setGeneralRegister(arch.registers.syscallNumber, UINT64_MAX);
  return thread;
}

}  // namespace

Target copyFromFork(const CopyOptions& options) {
  __builtin_unwind_init();  // puts the caller's registers in this frame, where they are roots
  const ForkedChild child(answerParent);
  expectedCopyBytes(getpid(), options);  // refuses if much is swapped out

  Target target{
      .pid = getpid(), .program = programName(getpid()), .arch = &nativeArch(sizeof(void*))};
  target.threads.push_back(callingThread(*target.arch));
  target.entryPoint = {getauxval(AT_ENTRY)};
  target.initialStack = {getauxval(AT_RANDOM)};
  ChildMemory memory(child.channel());
  target.regions = memory.regions();
  if (target.regions.empty()) throw Error("cannot read /proc/self/smaps. Mount /proc.");
  // A page that is not resident was never touched, unless it may be in swap.
  const RangeSet absent = memory.notResident(target.regions);
  const bool maySwap = ProcFields::statusOf(child.pid()).number("VmSwap") != 0U;
  copyThrough(memory, maySwap ? RangeSet() : absent, options.scratchDirectory, target);
  return target;
}

}  // namespace memwalk
