#include "questions/overview/rules/free_memory_rules.hpp"

#include "questions/map/slices.hpp"
#include "questions/overview/rules/allocator_settings.hpp"
#include "space/free_memory.hpp"
#include "space/heap_pages.hpp"

namespace memwalk::rules {
namespace {

constexpr const char* kShowFree = "heap {} --free";
constexpr const char* kFixThreshold =
    "MALLOC_MMAP_THRESHOLD_=131072 (or call mallopt(M_MMAP_THRESHOLD, 131072))";

std::string describeRaisedThreshold(uint64_t threshold) {
  return fmt::format(
      " When a large block was freed, glibc raised its mmap threshold to {}, so such blocks now "
      "stay in its arenas.",
      formatBytes(threshold));
}

// One allocator's resident free memory, divided among the causes.
class FreeMemoryRules {
 public:
  FreeMemoryRules(const Evidence& evidence, std::string allocator, HeapPages pages,
                  Findings& findings)
      : report_(evidence.report),
        analysis_(*evidence.analysis),
        allocator_(std::move(allocator)),
        pages_(std::move(pages)),
        free_(explainFreeMemory(allocator_, analysis_.heap(), evidence.target,
                                *analysis_.residency())),
        settings_(settingsFor(allocator_, evidence.target)),
        findings_(findings) {
    for (const OwnerReport& owner : report_.owners) {
      if (!owner.heap || owner.heap->allocator != allocator_ || !owner.heap->pages) continue;
      lazy_ += owner.lazyFree.value_or(0);
      freeByZone_.push_back(owner.heap->pages->residentFree);
    }
  }

  void apply() {
    const uint64_t reclaimable = minus(free_.reclaimable, lazy_ + pages_.lockedFree);
    addRefilled();
    addLocked();
    addReclaimable(reclaimable);
    addTops();
    addFragmented(minus(pages_.residentFree,
                        reclaimable + lazy_ + pages_.lockedFree + free_.refilled + free_.tops));
  }

 private:
  std::string trimCall() const { return pages_.trimCall.value_or("a trim"); }
  bool isGlibc() const { return allocator_ == "glibc"; }

  Finding& add(std::string name, uint64_t bytes, std::string text, std::string_view remedy) {
    return findings_.emplace_back(
        Finding{std::move(name), bytes, std::move(text), kShowFree, {std::string(remedy)}, bytes});
  }

  void addRefilled() {
    if (!matters(free_.refilled, report_, 10)) return;
    Finding& finding = add(
        "huge-pages", free_.refilled,
        fmt::format("{} of the {} heap was given back or never used, but transparent huge pages "
                    "have filled it in. The kernel would do so again after another release.",
                    formatBytes(free_.refilled), allocator_),
        "Call prctl(PR_SET_THP_DISABLE, 1) in it or in what starts it.");
    // glibc's setting is off unless someone has turned it on.
    if (!settings_.avoidHugePages.empty() && (free_.isHugeAdvised || !isGlibc()))
      finding.remedies = {std::string(settings_.avoidHugePages)};
    finding.remedies.emplace_back(
        free_.isHugeAdvised ? "For the whole machine, write 0 to "
                              "/sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none."
                            : "For the whole machine, write madvise to "
                              "/sys/kernel/mm/transparent_hugepage/enabled.");
  }

  void addLocked() {
    if (!matters(pages_.lockedFree, report_, 10)) return;
    add("locked", pages_.lockedFree,
        fmt::format("{} is free in the {} heap but locked in RAM, so {} cannot return it.",
                    formatBytes(pages_.lockedFree), allocator_, trimCall()),
        "Call munlockall first, or lock only what needs it.");
  }

  void addReclaimable(uint64_t bytes) {
    if (!matters(bytes, report_, 10)) return;
    Finding& finding =
        add("reclaimable", bytes,
            fmt::format("{} is free inside {} but still resident. {} would return {}.",
                        formatBytes(std::max(bytes, pages_.residentFree)),
                        isGlibc() ? "malloc" : allocator_, trimCall(),
                        bytes >= pages_.residentFree / 100 * 98 ? "it" : formatBytes(bytes)),
            settings_.releaseSooner);
    if (!isGlibc()) return;
    if (!blameArenas(finding)) blamePinnedTop(finding);
    if (!free_.raisedMmapThreshold) return;
    finding.text += describeRaisedThreshold(*free_.raisedMmapThreshold);
    finding.remedies.push_back(
        fmt::format("To unmap each large block as it is freed, set {}.", kFixThreshold));
  }

  void addTops() {
    if (!matters(free_.tops, report_, 10)) return;
    Finding& finding = add(
        "arena-tops", free_.tops,
        fmt::format("{} is free at the top of {}, and {} would not return it.",
                    formatBytes(free_.tops),
                    free_.zonesWithTop == 1 ? "a thread's arena"
                                            : formatCount(free_.zonesWithTop) + " threads' arenas",
                    trimCall()),
        "Set MALLOC_TRIM_THRESHOLD_=131072, so that free shortens them, or MALLOC_ARENA_MAX=1.");
    if (free_.fastChunks > free_.tops / 2) {
      finding.text += " It is small chunks that free did not merge.";
      finding.remedies = {"Set GLIBC_TUNABLES=glibc.malloc.mxfast=0, or MALLOC_ARENA_MAX=1."};
    } else if (free_.raisedMmapThreshold) {
      finding.text += describeRaisedThreshold(*free_.raisedMmapThreshold);
    }
  }

  void addFragmented(uint64_t bytes) {
    if (!matters(bytes, report_, 25)) return;
    Finding& finding = add(
        "fragmented", bytes,
        fmt::format(
            "{} is free in the {} heap but still resident{}.", formatBytes(bytes), allocator_,
            pages_.trimCall ? fmt::format(", and {} would not return it", *pages_.trimCall) : ""),
        settings_.defragment);
    if (isGlibc() ? blameArenas(finding) : blameSizeClass(finding)) return;
    if (pages_.pinned >= bytes / 10) return blamePinningBlocks(finding);
    // memwalk cannot predict what this allocator would give back, so its setting is worth trying.
    if (!pages_.trimCall && settings_.allocator == allocator_)
      finding.remedies = {std::string(settings_.releaseSooner)};
  }

  // Each arena keeps its own peak, and none can use another's free memory.
  bool blameArenas(Finding& finding) const {
    constexpr int64_t kManyArenas = 4;
    const uint64_t largest = *std::ranges::max_element(freeByZone_);
    const auto arenas =
        std::ranges::count_if(freeByZone_, [&](uint64_t bytes) { return bytes > largest / 16; });
    if (arenas < kManyArenas || largest > pages_.residentFree / 2 ||
        pages_.residentFree < pages_.residentUsed)
      return false;
    finding.cause = "arenas";
    finding.text += fmt::format(
        " It is spread over {} arenas, for {} in use, and no arena can reuse another's.", arenas,
        formatBytes(pages_.residentUsed));
    finding.remedies = {"Set MALLOC_ARENA_MAX=2, so that threads share their free memory."};
    finding.saves = minus(finding.bytes, 2 * largest);
    return true;
  }

  void blamePinnedTop(Finding& finding) const {
    const FreeMemory::PinnedTop& top = free_.pinnedTop;
    if (top.bytes < finding.bytes / 2 || free_.fastChunks > top.bytes / 2) return;
    const auto holders = sumByHolder(analysis_, 2, [&](const Block& block) {
      return top.above.contains(block.range.start) ? block.bytes : 0;
    });
    const bool isOne = top.blocks.blocks == 1;
    finding.cause = "pinned-top";
    finding.text +=
        fmt::format(" free cannot shorten the heap, because {} allocated later {} above it{}.",
                    counted(top.blocks.blocks, "block"), isOne ? "lies" : "lie",
                    holders.empty() ? "" : ", held by " + listHolders(holders));
    finding.remedies = {
        fmt::format("Allocate {} before the burst of work, or call malloc_trim(0) after it.",
                    isOne ? "that block" : "those blocks")};
  }

  bool blameSizeClass(Finding& finding) const {
    const FreeMemory::SizeClass& slots = free_.fullestClass;
    if (slots.freeBytes < finding.bytes / 2) return false;
    const Heap& heap = analysis_.heap();
    const auto holders = sumByHolder(analysis_, 2, [&](const Block& block) {
      return block.range.size() == slots.slotBytes && heap.zones[block.zone].allocator == allocator_
                 ? block.bytes
                 : 0;
    });
    if (holders.empty()) return false;
    finding.cause = "size-class";
    finding.text += fmt::format(
        " {} of it is slots of {}, which no other size can use while their slabs have a live "
        "block. Those are held by {}.",
        formatBytes(std::min(slots.freeBytes, finding.bytes)), formatBytes(slots.slotBytes),
        listHolders(holders));
    return true;
  }

  void blamePinningBlocks(Finding& finding) const {
    RangeSet pinned;
    for (const Zone& zone : analysis_.heap().zones) {
      if (zone.allocator == allocator_)
        pinned = pinned | findPinnedPages(zone, analysis_.heap().index, *analysis_.residency());
    }
    const auto holders =
        sumByHolder(analysis_, 2, [&](const Block& block) { return pinned.bytesIn(block.range); });
    finding.text += fmt::format(
        " {} ({}) pin {} of it.", counted(pages_.pinnedBy.blocks, "small live block"),
        formatBytes(pages_.pinnedBy.bytes), formatBytes(std::min(pages_.pinned, finding.bytes)));
    if (!holders.empty())
      finding.text += fmt::format(" They are held by {}.", listHolders(holders));
  }

  const OverviewReport& report_;
  const Analysis& analysis_;
  std::string allocator_;
  HeapPages pages_;
  FreeMemory free_;
  AllocatorSettings settings_;
  Findings& findings_;
  uint64_t lazy_ = 0;
  std::vector<uint64_t> freeByZone_;
};

}  // namespace

void freeMemory(const Evidence& evidence, Findings& findings) {
  if (evidence.analysis == nullptr) return;
  for (const auto& [allocator, pages] : pagesByAllocator(evidence.report.owners)) {
    if (matters(pages.residentFree, evidence.report, 10))
      FreeMemoryRules(evidence, allocator, pages, findings).apply();
  }
}

void lazyFree(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  const uint64_t bytes = report.total.lazyFree.value_or(0);
  if (!matters(bytes, report, 10)) return;
  const OwnerReport& most = *std::ranges::max_element(report.owners, {}, &OwnerReport::lazyFree);
  findings.push_back(
      {"lazy-free",
       bytes,
       describeLazyFree(report.total),
       "map {}",
       {std::string(
           settingsFor(most.heap ? most.heap->allocator : "", evidence.target).releaseAtOnce)},
       bytes});
}

}  // namespace memwalk::rules
