#include "target/live/process_memory.hpp"

#include <sys/uio.h>

#include <array>
#include <cerrno>

#include "base/page_size.hpp"
#include "target/live/access.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {

ProcessMemory::ProcessMemory(pid_t task, unsigned wordBytes)
    : Memory(wordBytes), task_(task), memory_(File::open(procPath(task, "mem"))), scanner_(task) {
  if (!memory_) failAccess(task, errno);
}

ProcessMemory::ProcessMemory(pid_t task, const Target& outline)
    : ProcessMemory(task, outline.arch->wordBytes) {
  std::vector<Range> devices;
  std::vector<Range> ordinary;
  for (const Region& region : outline.regions)
    (region.isDevice() ? devices : ordinary).push_back(region.range);
  devices_ = RangeSet(std::move(devices));
  ordinary_ = RangeSet(std::move(ordinary));
}

// In a mapping that is newer than the outline, only the process's private pages are surely RAM.
bool ProcessMemory::mayRead(Range range, PageState state) const {
  if (state == PageState::Private) return !devices_.overlaps(range);
  return state != PageState::Swapped && ordinary_.contains(range);
}

bool ProcessMemory::read(Address from, std::span<std::byte> into) const {
  std::fill(into.begin(), into.end(), std::byte{0});
  const Range wanted = Range::sized(from, into.size());
  uint64_t known = 0;
  for (const PageRun& run :
       pages({wanted.start.alignedDown(hostPageBytes()), wanted.end.alignedUp(hostPageBytes())})) {
    const Range part = run.range.clippedTo(wanted);
    if (!mayRead(part, run.state)) continue;
    known += memory_.readAt(part.start.value, into.subspan(part.start - from, part.size()));
  }
  return known == into.size();
}

// process_vm_readv is the fast way, but it pins each page, and pinning a copy-on-write page makes
// the kernel give the target its own copy. So it is used only on pages that are private already.
uint64_t ProcessMemory::copyPrivateRuns(std::span<const PageRun> runs, std::byte* into) const {
  std::array<iovec, 256> remote;
  size_t count = 0;
  iovec local{into, 0};
  for (const PageRun& run : runs.first(std::min(runs.size(), remote.size()))) {
    if (run.state != PageState::Private) break;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel takes the target's address so
    remote[count++] = {reinterpret_cast<void*>(run.range.start.value), run.range.size()};
    local.iov_len += run.range.size();
  }
  if (count == 0) return 0;
  return std::max<ssize_t>(0, process_vm_readv(task_, &local, 1, remote.data(), count, 0));
}

std::vector<Range> ProcessMemory::copy(std::span<const PageRun> runs, std::byte* into) const {
  std::vector<Range> failed;
  uint64_t ahead = 0;  // bytes at `into` that are copied already
  for (; !runs.empty(); runs = runs.subspan(1)) {
    const Range range = runs.front().range;
    if (ahead == 0) ahead = copyPrivateRuns(runs, into);
    uint64_t done = std::min(ahead, range.size());
    ahead -= done;
    // /proc/PID/mem also reads pages that the target has protected.
    while (done < range.size()) {
      done += memory_.readAt(range.start.value + done, {into + done, range.size() - done});
      if (done == range.size()) break;
      failed.push_back(Range::sized(range.start + done, hostPageBytes()));
      done += hostPageBytes();
    }
    into += range.size();
  }
  return failed;
}

}  // namespace memwalk
