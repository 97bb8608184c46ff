#include "questions/map/slices.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "space/ownership.hpp"

namespace memwalk {
namespace {

constexpr size_t kMostNamedPools = 4;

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
  slices.push_back({name + ", in use", pages.residentUsed, counted(sum.heap.used.blocks, "block"),
                    Slice::Kind::Used});
  slices.push_back({name + ", free", pages.residentFree,
                    sum.zonesWithFree > 1 ? counted(sum.zonesWithFree, zoneNoun) : "",
                    Slice::Kind::Free});
}

// The program chose these names, so they say more than "pool". The owners come largest first.
void addPoolSlices(const std::vector<OwnerReport>& owners, std::vector<Slice>& slices) {
  size_t named = 0;
  HeapSum others;
  for (const OwnerReport& owner : owners) {
    if (!owner.heap || owner.heap->allocator != "pool") continue;
    if (named++ < kMostNamedPools) {
      addUsedAndFree(owner.owner, {*owner.heap}, "zone", slices);
    } else {
      others.add(*owner.heap);
    }
  }
  addUsedAndFree("other pools", others, "zone", slices);
}

void addHeapSlices(const std::vector<OwnerReport>& owners, std::vector<Slice>& slices) {
  std::map<std::string, HeapSum> heaps;
  for (const OwnerReport& owner : owners) {
    if (owner.heap) heaps[owner.heap->allocator].add(*owner.heap);
  }
  for (const auto& [allocator, sum] : heaps) {
    if (allocator == "pool") {
      addPoolSlices(owners, slices);
    } else {
      addUsedAndFree(allocator + " heap", sum, allocator == "glibc" ? "arena" : "zone", slices);
    }
    slices.push_back({allocator + " bookkeeping", sum.pages().residentBookkeeping});
  }
}

std::string labelOfSlice(const OwnerReport& owner) {
  if (owner.kind == "code" || owner.kind == "file" || owner.kind == "kernel")
    return "code and mapped files";
  return owner.kind == "data" ? "modules' data" : owner.owner;
}

}  // namespace

std::vector<Slice> slicesOf(const std::vector<OwnerReport>& owners, uint64_t threads) {
  std::map<std::string, Slice> others;
  for (const OwnerReport& owner : owners) {
    if (owner.heap) continue;
    Slice& slice = others[labelOfSlice(owner)];
    slice.label = labelOfSlice(owner);
    if (owner.kind == "unknown") slice.kind = Slice::Kind::Unknown;
    slice.bytes += owner.resident.value_or(owner.dumped.value_or(0));
    if (owner.owner == kThreadStacks && threads != 0) slice.remark = counted(threads, "thread");
  }
  std::vector<Slice> slices;
  addHeapSlices(owners, slices);
  const auto firstOther = static_cast<ptrdiff_t>(slices.size());
  for (const auto& entry : others) slices.push_back(entry.second);
  std::stable_sort(slices.begin() + firstOther, slices.end(), [](const Slice& a, const Slice& b) {
    return std::pair(a.kind != Slice::Kind::Unknown, a.bytes) >
           std::pair(b.kind != Slice::Kind::Unknown, b.bytes);
  });
  return slices;
}

std::string describeSharing(const Footprint& total, std::optional<uint64_t> forkedFrom) {
  if (!total.resident) return "";
  const uint64_t anonymous = std::min(*total.resident, total.anonymous.value_or(0));
  const uint64_t own = std::min(anonymous, total.own().value_or(0));
  const std::string files = formatBytes(*total.resident - anonymous);
  if (anonymous - own < kMiB)
    return fmt::format("{} is its own, and {} is files and shared memory.", formatBytes(anonymous),
                       files);
  return fmt::format(
      "{} is its own, {} is shared copy-on-write with {}, and {} is files and shared memory.",
      formatBytes(own), formatBytes(anonymous - own),
      forkedFrom ? fmt::format("its parent (pid {})", *forkedFrom) : "other processes", files);
}

std::string describeSharingInService(const Footprint& total) {
  const uint64_t anonymous = std::min(total.resident.value_or(0), total.anonymous.value_or(0));
  const uint64_t own = std::min(anonymous, total.own().value_or(0));
  if (anonymous - own < kMiB) return describeSharing(total, std::nullopt);
  return fmt::format(
      "{} is private to one process or another, {} is shared copy-on-write, and {} is files and "
      "shared memory.",
      formatBytes(own), formatBytes(anonymous - own),
      formatBytes(total.resident.value_or(0) - anonymous));
}

std::string describeLazyFree(const Footprint& total) {
  if (total.lazyFree.value_or(0) < kMiB) return "";
  return fmt::format(
      "{} of its RSS is already given back with MADV_FREE, and is no leak: the kernel takes it "
      "when it needs memory.",
      formatBytes(total.lazyFree.value_or(0)));
}

std::string describeResident(const Footprint& total) {
  const std::string reserved = formatBytes(total.reserved) + " reserved";
  return total.resident ? fmt::format("{} resident of {}", formatBytes(*total.resident), reserved)
                        : reserved;
}

}  // namespace memwalk
