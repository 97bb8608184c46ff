#include "target/live/accounts/read_fork_parent.hpp"

#include "base/error.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"
#include "target/page_selection.hpp"

namespace memwalk {
namespace {

// Whether most of the words in a sample of `pages` are the same on both sides.
bool areAlike(const RangeSet& pages, const Memory& child, const Memory& parent,
              uint64_t pageBytes) {
  constexpr uint64_t kSamples = 16;
  const uint64_t stride = roundUp(pages.bytes() / kSamples + 1, pageBytes);
  std::vector<uint64_t> ours(pageBytes / sizeof(uint64_t));
  std::vector<uint64_t> theirs(ours.size());
  int64_t balance = 0;
  uint64_t offset = 0;
  for (const Range run : pages) {
    for (; offset < run.size(); offset += stride) {
      if (!child.read(run.start + offset, std::as_writable_bytes(std::span(ours))) ||
          !parent.read(run.start + offset, std::as_writable_bytes(std::span(theirs))))
        continue;
      for (size_t i = 0; i < ours.size(); ++i)
        balance += ours[i] != theirs[i] ? -1 : ours[i] != 0 ? 1 : 0;
    }
    offset -= run.size();
  }
  return balance > 0;
}

std::vector<Range> findCopiedPages(pid_t task, const Target& child, pid_t parentPid) {
  const ProcessMemory ours(task, child);
  const ProcessMemory theirs(requireLivingThread(parentPid),
                             outlineProcess(parentPid, Detail::Maps));
  std::vector<Range> copied;
  for (const Region& region : child.regions) {
    if (!region.use || !region.use->sharing || region.use->anonymous == 0 ||
        region.use->lostInFork || region.isOffLimits())
      continue;
    const RangeSet both =
        selectPages(ours.pages(region.range), {PageState::Private}) &
        selectPages(theirs.pages(region.range),
                    {PageState::Private, PageState::CopyOnWrite, PageState::Swapped});
    // Each may have mapped the same addresses after the fork. But the kernel joins no new mapping
    // to an inherited one, so if one page is still shared, all of the region was inherited.
    if (region.use->sharing->copyOnWrite != 0 || areAlike(both, ours, theirs, child.pageBytes))
      copied.insert(copied.end(), both.begin(), both.end());
  }
  return copied;
}

}  // namespace

std::optional<ForkParent> readForkParent(pid_t task, const Target& child) {
  constexpr uint64_t kForkedWithoutExec = 0x40;
  if ((readStatField(child.pid, StatField::Flags).value_or(0) & kForkedWithoutExec) == 0)
    return std::nullopt;
  ForkParent parent{static_cast<pid_t>(ProcFields::statusOf(task).number("PPid").value_or(0))};
  // An orphan's parent is another program, as is one that has called exec since.
  if (readFile(procPath(parent.pid, "auxv")) != asText(child.auxiliaryVector)) return std::nullopt;
  uint64_t own = 0;
  for (const Region& region : child.regions) {
    if (region.use && region.use->sharing)
      own += region.use->anonymous - region.use->sharing->copyOnWrite;
  }
  constexpr uint64_t kLeastWorthComparing = kMiB;
  try {
    if (own >= kLeastWorthComparing) parent.copied = findCopiedPages(task, child, parent.pid);
  } catch (const Error&) {
    return std::nullopt;  // it has ended, or is another user's
  }
  return parent;
}

}  // namespace memwalk
