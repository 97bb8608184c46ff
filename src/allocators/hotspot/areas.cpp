#include "allocators/hotspot/areas.hpp"

#include "allocators/hotspot/spaces.hpp"
#include "heap/runtime.hpp"

namespace memwalk::hotspot {
namespace {

constexpr uint64_t kHeapBytesPerCard = 512;

Range boundsOfVirtualSpace(const Vm& vm, Address space) {
  return {vm.follow({"VirtualSpace::_low_boundary"}, space),
          vm.follow({"VirtualSpace::_high_boundary"}, space)};
}

// The parts that the JVM has only reserved are left out, so that they are shown as reservations.
RangeSet committedPartOf(const Vm& vm, const RangeSet& reserved) {
  std::vector<Range> ranges;
  for (const Region& region : vm.target().regions) {
    if (region.readable && region.isAnonymous()) ranges.push_back(region.range);
  }
  return RangeSet(std::move(ranges)) & reserved;
}

Range findCardTable(const Vm& vm) {
  const Address barriers =
      vm.follow({"BarrierSet::_barrier_set", "CollectedHeap::_barrier_set"}, vm.heap());
  const Address table = vm.structs().offset({"CardTableBarrierSet::_card_table"})
                            ? vm.follow({"CardTableBarrierSet::_card_table"}, barriers)
                            : barriers;
  const uint64_t bytes =
      vm.follow({"CardTable::_byte_map_size", "CardTableModRefBS::_byte_map_size"}, table).value;
  if (bytes > vm.reserved().size() / 64) return {};
  return Range::sized(vm.follow({"CardTable::_byte_map", "CardTableModRefBS::_byte_map"}, table),
                      roundUp(bytes, vm.target().pageBytes));
}

// G1 does not describe its tables. But its region manager points at a mapper for each, which has
// the table's two bounds, and a table has a byte for each card or a bit for each object.
void addTablesOfG1(const Vm& vm, std::vector<Range>& tables) {
  constexpr uint64_t kWordsOfManager = 32;
  constexpr uint64_t kWordsOfMapper = 8;
  const Address manager = findRegionManager(vm);
  const Image& image = vm.image();
  const uint64_t page = vm.target().pageBytes;
  const uint64_t heapBytes = vm.reserved().size();
  for (uint64_t i = 0; manager && i < kWordsOfManager; ++i) {
    const Address mapper = image.pointer(manager + i * kWordBytes);
    for (Address at = mapper; mapper && at < mapper + kWordsOfMapper * kWordBytes;
         at += kWordBytes) {
      const Range table{image.pointer(at), image.pointer(at + kWordBytes)};
      const bool hasTableSize =
          table.size() == roundUp(heapBytes / kHeapBytesPerCard, page) ||
          table.size() == roundUp(heapBytes / (8 * vm.objectAlignment()), page);
      if (hasTableSize && table.start && table.start.isAligned(page) &&
          !table.overlaps(vm.reserved()))
        tables.push_back(table);
    }
  }
}

Range findCodeCache(const Vm& vm) {
  if (const Address low = vm.follow({"CodeCache::_low_bound"}))
    return {low, vm.follow({"CodeCache::_high_bound"})};
  return boundsOfVirtualSpace(
      vm, vm.structs().place({"CodeHeap::_memory"}, vm.follow({"CodeCache::_heap"})));
}

// Metaspace does not describe itself either, so it is the mappings that classes' records are in.
// Each counts from its first record, as the kernel may have joined it to the mapping before.
RangeSet findMetaspace(const Vm& vm, const ClassTable& classes) {
  std::vector<Range> ranges;
  const auto addFrom = [&](Address record) {
    const Region* region = vm.target().regionAt(record);
    if (region != nullptr && region->isAnonymous())
      ranges.push_back({record.alignedDown(vm.target().pageBytes), region->range.end});
  };
  for (const Class& type : classes.all()) {
    addFrom(type.klass);
    if (!type.isArray()) addFrom(vm.follow({"InstanceKlass::_constants"}, type.klass));
  }
  return RangeSet(std::move(ranges));
}

// Card tables, offset tables and mark bitmaps.
RangeSet findCollectorTables(const Vm& vm) {
  if (vm.isOn("UseZGC") || vm.isOn("UseShenandoahGC") || vm.isOn("UseEpsilonGC")) return {};
  std::vector<Range> tables{findCardTable(vm)};
  addTablesOfG1(vm, tables);
  return committedPartOf(vm, RangeSet(std::move(tables)));
}

}  // namespace

std::vector<RuntimeArea> findAreas(const Vm& vm, const ClassTable& classes) {
  std::vector<RuntimeArea> areas{
      {"JVM code cache", "jit", committedPartOf(vm, RangeSet({findCodeCache(vm)}))},
      {"JVM collector tables", "named", findCollectorTables(vm)},
      {"JVM metaspace", "named", findMetaspace(vm, classes)}};
  std::erase_if(areas, [](const RuntimeArea& area) { return area.memory.empty(); });
  return areas;
}

RuntimeArea measureJavaHeap(const Vm& vm) {
  std::vector<Range> ranges;
  for (const Region& region : vm.target().regions) {
    if (region.name.starts_with("/memfd:java_heap")) {  // ZGC's
      ranges.push_back(region.range);
    } else if (region.isAnonymous() && region.range.overlaps(vm.reserved())) {
      ranges.push_back(region.range.clippedTo(vm.reserved()));
    }
  }
  return {std::string(heapNameOf(Runtime::Jvm)), "runtime", RangeSet(std::move(ranges))};
}

}  // namespace memwalk::hotspot
