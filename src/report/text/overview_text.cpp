#include <algorithm>
#include <map>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kBarWidth = 24;
constexpr size_t kMostNamedPools = 4;

struct Slice {
  std::string label;
  uint64_t bytes = 0;
  std::string remark;
};

void writeSlices(const std::vector<Slice>& slices, uint64_t whole, Page& page) {
  Table table{{left("", 26), {""}, left(""), left("")}};
  for (const auto& [label, bytes, remark] : slices) {
    if (bytes != 0)
      table.rows.push_back({label, formatBytes(bytes), bar(bytes, whole, kBarWidth), remark});
  }
  page.table(table);
}

// Zones that are shown together.
struct HeapSum {
  OwnerHeap heap;
  uint64_t zonesWithFree = 0;

  void add(const OwnerHeap& zone) {
    heap.used += zone.used;
    heap.free += zone.free;
    accumulate(heap.pages, zone.pages);
    zonesWithFree += zone.free.blocks != 0 ? 1 : 0;
  }
  HeapPages pages() const {
    return heap.pages.value_or(HeapPages{heap.used.bytes, heap.free.bytes});
  }
};

void addUsedAndFree(const std::string& name, const HeapSum& sum, const char* zoneNoun,
                    std::vector<Slice>& slices) {
  const HeapPages pages = sum.pages();
  slices.push_back({name + ", in use", pages.residentUsed, counted(sum.heap.used.blocks, "block")});
  slices.push_back({name + ", free", pages.residentFree,
                    sum.zonesWithFree > 1 ? counted(sum.zonesWithFree, zoneNoun) : ""});
}

// The program chose these names, so they say more than "pool". The owners come largest first.
void addPoolSlices(const OverviewReport& report, std::vector<Slice>& slices) {
  size_t named = 0;
  HeapSum others;
  for (const OwnerReport& owner : report.owners) {
    if (!owner.heap || owner.heap->allocator != "pool") continue;
    if (named++ < kMostNamedPools) {
      addUsedAndFree(owner.owner, {*owner.heap}, "zone", slices);
    } else {
      others.add(*owner.heap);
    }
  }
  addUsedAndFree("other pools", others, "zone", slices);
}

void addHeapSlices(const OverviewReport& report, std::vector<Slice>& slices) {
  std::map<std::string, HeapSum> heaps;
  for (const OwnerReport& owner : report.owners) {
    if (owner.heap) heaps[owner.heap->allocator].add(*owner.heap);
  }
  for (const auto& [allocator, sum] : heaps) {
    if (allocator == "pool") {
      addPoolSlices(report, slices);
    } else {
      addUsedAndFree(allocator + " heap", sum, allocator == "glibc" ? "arena" : "zone", slices);
    }
    slices.push_back({allocator + " bookkeeping", sum.pages().residentBookkeeping});
  }
}

std::string labelOf(const OwnerReport& owner) {
  if (owner.kind == "code" || owner.kind == "file" || owner.kind == "kernel")
    return "code and mapped files";
  return owner.kind == "data" ? "modules' data" : owner.owner;
}

void writeWhereItIs(const OverviewReport& report, Page& page) {
  std::map<std::string, Slice> others;
  for (const OwnerReport& owner : report.owners) {
    if (owner.heap) continue;
    Slice& slice = others[labelOf(owner)];
    slice.label = labelOf(owner);
    slice.bytes += owner.resident.value_or(owner.dumped.value_or(0));
    if (owner.kind == "stack" && report.threads != 0)
      slice.remark = counted(report.threads, "thread");
  }
  std::vector<Slice> slices;
  addHeapSlices(report, slices);
  const auto firstOther = static_cast<ptrdiff_t>(slices.size());
  for (const auto& entry : others) slices.push_back(entry.second);
  std::stable_sort(slices.begin() + firstOther, slices.end(), [](const Slice& a, const Slice& b) {
    return std::pair(a.label != "unknown", a.bytes) > std::pair(b.label != "unknown", b.bytes);
  });
  uint64_t whole = 0;
  for (const Slice& slice : slices) whole += slice.bytes;
  writeSlices(slices, whole, page);
}

void writeManaged(const OverviewReport& report, Page& page) {
  uint64_t used = 0;
  uint64_t managed = 0;
  for (const OwnerReport& owner : report.owners) {
    used += owner.heap ? owner.heap->used.bytes : 0;
    managed += owner.heap && owner.heap->managed ? owner.heap->used.bytes : 0;
  }
  if (managed != 0) page.paragraph(describeManaged(managed, used), Tone::Plain, 2);
}

void writeCgroup(const CgroupReport& group, Page& page) {
  page.paragraph(fmt::format("Its cgroup {} uses {} of its limit of {}:", group.group,
                             formatBytes(group.used), formatBytes(group.limit)));
  writeSlices({{"this process", group.process, "its own pages"},
               {"other members", group.otherMembers},
               {"tmpfs and shared memory", group.tmpfs},
               {"page cache", group.pageCache, "can be dropped"},
               {"kernel", group.kernel},
               {"unknown", group.unknown}},
              group.limit, page);
}

void writeThrottling(const OverviewReport& report, Page& page) {
  const auto high = std::ranges::find(report.limits, "cgroup-high", &LimitReport::limit);
  if (high == report.limits.end() || !high->max) return;
  page.paragraph(fmt::format("Its cgroup is throttled above {} (memory.high), and uses {}.",
                             formatBytes(*high->max), formatBytes(high->used)));
}

void writeWhatTheKernelSays(const OverviewReport& report, Page& page) {
  const Footprint& total = report.total;
  if (!total.resident) return page.title(report, formatBytes(total.reserved) + " reserved");
  page.title(report, fmt::format("{} resident of {} reserved", formatBytes(*total.resident),
                                 formatBytes(total.reserved)));
  const uint64_t own = std::min(*total.resident, total.anonymous.value_or(0));
  const uint64_t swapped = total.swapped.value_or(0);
  page.paragraph(fmt::format(
      "{} is its own, and {} is files and shared memory.{}", formatBytes(own),
      formatBytes(*total.resident - own),
      swapped == 0 ? "" : fmt::format(" Another {} is swapped out.", formatBytes(swapped))));
  if (const std::string locked = describeLocked(total); !locked.empty()) page.paragraph(locked);
  if (report.cgroup) writeCgroup(*report.cgroup, page);
  writeThrottling(report, page);
}

}  // namespace

void write(const OverviewReport& report, Page& page) {
  const uint64_t resident = report.total.resident.value_or(0);
  if (const std::optional<uint64_t> earlier = page.presentation().openedAt; !earlier) {
    writeWhatTheKernelSays(report, page);
  } else if (std::max(*earlier, resident) - std::min(*earlier, resident) > resident / 50) {
    page.paragraph(fmt::format("By the time of the pause, {} was resident.", formatBytes(resident)),
                   Tone::Strong);
  }
  page.sayIfIncomplete(report);
  if (report.cgroup) page.paragraph("The process's resident memory:");
  writeWhereItIs(report, page);
  writeManaged(report, page);
  for (const Finding& finding :
       std::span(report.findings).first(page.shown(report.findings.size(), SIZE_MAX))) {
    page.advice(finding.text, finding.next);
  }
  if (report.findings.empty() && report.lost && report.complete)
    page.paragraph("Nothing stands out.", Tone::Good, 2);
  for (const Finding& suggestion : report.suggestions)
    page.advice(suggestion.text, suggestion.next);
  page.end(report);
}

}  // namespace memwalk::text

namespace memwalk {

void writeOpening(const OverviewReport& report, const Presentation& presentation,
                  std::ostream& out) {
  text::Page page(presentation, out);
  text::writeWhatTheKernelSays(report, page);
}

}  // namespace memwalk
