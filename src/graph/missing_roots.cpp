#include "graph/missing_roots.hpp"

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/zeros.hpp"

namespace memwalk {
namespace {

RangeSet secretMemoryOf(const Target& target) {
  std::vector<Range> ranges;
  for (const Region& region : target.regions) {
    if (region.isSecret()) ranges.push_back(region.range);
  }
  return RangeSet(std::move(ranges));
}

// No allocator hides its blocks there, so the gaps can only hold roots. Without those a block may
// seem lost, but no leak can be missed.
bool isAllShared(const Target& target, const Heap& heap, const RangeSet& missing) {
  return std::ranges::all_of(missing,
                             [&](Range range) {
                               return std::ranges::all_of(overlapping(target.regions, range),
                                                          &Region::shared);
                             }) &&
         std::ranges::all_of(heap.zones,
                             [&](const Zone& zone) { return (zone.memory & missing).empty(); });
}

std::string describeAmount(const RangeSet& missing) {
  return fmt::format(
      "{} of writable memory (at {}{})", formatBytes(missing.bytes()), hex(missing.begin()->start),
      missing.count() > 1 ? " and " + counted(missing.count() - 1, "more place") : "");
}

// All but secret memory.
std::map<Gap::Reason, RangeSet> gapsByReason(const Target& target, const Heap& heap) {
  std::map<Gap::Reason, std::vector<Range>> ranges;
  for (const Gap& gap : target.image->gaps()) ranges[gap.reason].push_back(gap.range);
  std::map<Gap::Reason, RangeSet> gaps;
  for (auto& [reason, list] : ranges) {
    RangeSet missing = RangeSet(std::move(list)) - heap.bookkeeping() - secretMemoryOf(target);
    if (!missing.empty()) gaps[reason] = std::move(missing);
  }
  return gaps;
}

// Nothing for a truncated core, which says so itself.
std::optional<std::string> describe(Gap::Reason reason, const RangeSet& missing) {
  const std::string what = describeAmount(missing);
  switch (reason) {
    case Gap::Reason::Truncated: return std::nullopt;
    case Gap::Reason::NotDumped: return what + " was not dumped: see /proc/PID/coredump_filter.";
    case Gap::Reason::UntouchedOrNotDumped:
      return what +
             " was not dumped: either it was never touched, or MADV_DONTDUMP, "
             "coredump_filter or its being a shared file kept it out.";
    case Gap::Reason::ReadFailed: return what + " could not be read.";
    case Gap::Reason::SharedNotResident:
      return what + " is shared and not resident in this process, and was not read.";
    case Gap::Reason::Redacted:
      return what +
             " is MADV_DONTDUMP and was left out, though an allocator's state is there. Take the "
             "snapshot with --include-dontdump.";
  }
  return std::nullopt;
}

// gdb 13 writes zeros for all of a stack that has a guard page of the kind new in Linux 6.13.
std::vector<std::string> threadsWithBlankStacks(const Target& target) {
  std::vector<std::string> ids;
  std::vector<std::byte> live(8 * kKiB);
  for (const Thread& thread : target.threads) {
    // One that overflowed its stack points at the guard.
    const Region* region = target.regionAt(thread.stackPointer());
    target.image->read(thread.stackPointer(), live);
    if (region != nullptr && region->writable &&
        target.image->knows(Range::sized(thread.stackPointer(), 1)) && isAllZero(live)) {
      ids.push_back(std::to_string(thread.id()));
    }
  }
  return ids;
}

}  // namespace

Caveats describeMissingRoots(const Target& target, const Heap& heap, bool anythingLost) {
  const std::string_view doubt =
      anythingLost ? " A block that only it points to counts as lost." : "";
  Caveats caveats;
  for (const auto& [reason, missing] : gapsByReason(target, heap)) {
    const std::optional<std::string> text = describe(reason, missing);
    if (!text) continue;
    const bool isUsuallyBlank =
        reason == Gap::Reason::SharedNotResident || reason == Gap::Reason::UntouchedOrNotDumped;
    if (anythingLost || !(isUsuallyBlank || isAllShared(target, heap, missing))) {
      caveats.incomplete(*text + std::string(doubt), Warning::Kind::MissingMemory,
                         static_cast<uint64_t>(reason));
    } else if (reason != Gap::Reason::SharedNotResident) {
      caveats.warn(*text, Warning::Kind::MissingMemory, static_cast<uint64_t>(reason));
    }
  }
  if (const RangeSet secret = secretMemoryOf(target); anythingLost && !secret.empty()) {
    caveats.incomplete(fmt::format("{} is from memfd_secret, which no other process can read.{}",
                                   describeAmount(secret), doubt));
  }
  if (const auto blank = threadsWithBlankStacks(target);
      !blank.empty() && target.source == Target::Source::Core) {
    caveats.incomplete(
        fmt::format("The core lacks the stack of thread {}.{} A kernel core would have it.",
                    listed(blank, 5), doubt));
  }
  if (target.missingThreads) {
    caveats.incomplete(*target.missingThreads +
                       ", so a block that is still in use may count as lost.");
  }
  if (heap.midUpdate && heap.walkBroke) {
    // After a crash, that thread has most likely run into the damage.
    if (!target.hasCrashed()) {
      caveats.warn(*heap.midUpdate + ", which may be all that is wrong.",
                   Warning::Kind::HeapInUpdate);
    }
  } else if (heap.midUpdate && anythingLost) {
    caveats.incomplete(
        *heap.midUpdate + ", so a free block on its way between lists may count as lost.",
        Warning::Kind::HeapInUpdate);
  }
  return caveats;
}

Caveats describeGaps(const Target& target, const Heap& heap) {
  Caveats caveats;
  for (const auto& [reason, missing] : gapsByReason(target, heap)) {
    if (reason == Gap::Reason::SharedNotResident) continue;  // no heap is kept there
    if (const auto text = describe(reason, missing))
      caveats.warn(*text, Warning::Kind::MissingMemory, static_cast<uint64_t>(reason));
  }
  if (heap.midUpdate) {
    caveats.warn(*heap.midUpdate + ", so a free block on its way between lists may count as used.",
                 Warning::Kind::HeapInUpdate);
  }
  return caveats;
}

}  // namespace memwalk
