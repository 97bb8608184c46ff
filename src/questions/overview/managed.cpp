#include "questions/overview/managed.hpp"

#include "graph/reachability.hpp"

namespace memwalk {
namespace {

// Garbage includes the malloc blocks that only dead objects hold, which are no part of this heap.
uint64_t managedGarbage(const Analysis& analysis) {
  const Heap& heap = analysis.heap();
  BlockIndex::Cursor cursor(heap.index);
  uint64_t bytes = 0;
  for (const Leak& leak : analysis.reachability().leaks) {
    if (leak.kind != LeakKind::Garbage) continue;
    const Block block = cursor.seek(leak.block);
    if (heap.zones[block.zone].managed) bytes += block.bytes;
  }
  return bytes;
}

}  // namespace

std::optional<ManagedReport> splitManaged(const Analysis& analysis, const OverviewReport& report,
                                          bool isChecked) {
  ManagedReport managed;
  for (const OwnerReport& owner : report.owners) {
    if (!owner.heap || !owner.heap->managed) continue;
    const std::optional<HeapPages>& pages = owner.heap->pages;
    managed.used += owner.heap->used.bytes;
    managed.free += owner.heap->free.bytes - (pages ? pages->returnedFree : 0);
    if (pages) managed.returned = managed.returned.value_or(0) + pages->returnedFree;
  }
  if (managed.used == 0) return std::nullopt;
  if (isChecked) {
    managed.garbage = std::min(managed.used, managedGarbage(analysis));
    managed.live = managed.used - *managed.garbage;
  }
  return managed;
}

}  // namespace memwalk
