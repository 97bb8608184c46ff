#include "allocators/hotspot/spaces.hpp"

namespace memwalk::hotspot {
namespace {

std::vector<Space> findRegions(const Vm& vm) {
  constexpr uint64_t kMostRegions = 1 << 22;
  const Address table = vm.structs().place(
      {"G1HeapRegionManager::_regions", "HeapRegionManager::_regions"}, findRegionManager(vm));
  const Address regions = vm.follow({"G1HeapRegionTable::_base"}, table);
  const uint64_t count = vm.follow({"G1HeapRegionTable::_length"}, table).value;
  std::vector<Space> spaces;
  for (uint64_t i = 0; i < std::min(count, kMostRegions); ++i) {
    const Address region = vm.image().pointer(regions + i * kWordBytes);
    if (!region) continue;  // it was never committed
    spaces.push_back(
        {region,
         {vm.follow({"G1HeapRegion::_bottom", "HeapRegion::_bottom", "Space::_bottom"}, region),
          vm.follow({"G1HeapRegion::_top", "HeapRegion::_top", "G1ContiguousSpace::_top",
                     "G1OffsetTableContigSpace::_top"},
                    region)}});
  }
  return spaces;
}

std::vector<Space> findParallelSpaces(const Vm& vm) {
  const Address young = vm.follow({"ParallelScavengeHeap::_young_gen"}, vm.heap());
  const Address old = vm.follow({"ParallelScavengeHeap::_old_gen"}, vm.heap());
  std::vector<Space> spaces;
  for (const Address space :
       {vm.follow({"PSYoungGen::_eden_space"}, young),
        vm.follow({"PSYoungGen::_from_space"}, young), vm.follow({"PSYoungGen::_to_space"}, young),
        vm.follow({"PSOldGen::_object_space"}, old)}) {
    spaces.push_back({space,
                      {vm.follow({"MutableSpace::_bottom", "ImmutableSpace::_bottom"}, space),
                       vm.follow({"MutableSpace::_top"}, space)}});
  }
  return spaces;
}

std::vector<Space> findSerialSpaces(const Vm& vm) {
  Address young = vm.follow({"SerialHeap::_young_gen", "GenCollectedHeap::_young_gen"}, vm.heap());
  Address old = vm.follow({"SerialHeap::_old_gen", "GenCollectedHeap::_old_gen"}, vm.heap());
  if (const Address both = vm.structs().place({"GenCollectedHeap::_gens"}, vm.heap())) {
    young = vm.image().pointer(both);
    old = vm.image().pointer(both + kWordBytes);
  }
  std::vector<Space> spaces;
  for (const Address space :
       {vm.follow({"DefNewGeneration::_eden_space"}, young),
        vm.follow({"DefNewGeneration::_from_space"}, young),
        vm.follow({"DefNewGeneration::_to_space"}, young),
        vm.follow({"TenuredGeneration::_the_space", "OneContigSpaceCardGeneration::_the_space"},
                  old)}) {
    spaces.push_back({space,
                      {vm.follow({"ContiguousSpace::_bottom", "Space::_bottom"}, space),
                       vm.follow({"ContiguousSpace::_top"}, space)}});
  }
  return spaces;
}

}  // namespace

Address findRegionManager(const Vm& vm) {
  if (!vm.isOn("UseG1GC")) return {};
  const Address place = vm.structs().place({"G1CollectedHeap::_hrm"}, vm.heap());
  return vm.structs().isPointer("G1CollectedHeap::_hrm") ? vm.image().pointer(place) : place;
}

std::optional<std::vector<Space>> findSpaces(const Vm& vm) {
  std::vector<Space> spaces;
  if (vm.isOn("UseG1GC")) {
    spaces = findRegions(vm);
  } else if (vm.isOn("UseParallelGC")) {
    spaces = findParallelSpaces(vm);
  } else if (vm.isOn("UseSerialGC") || vm.structs().offset({"GenCollectedHeap::_gens"})) {
    // On a small machine, Java 8 takes the serial collector without setting its option.
    if (!vm.isOn("UseConcMarkSweepGC")) spaces = findSerialSpaces(vm);
  }
  // A field that a release has renamed reads as null in every space.
  const auto isRead = [](const Space& space) { return space.used.start && space.used.end; };
  if (std::ranges::none_of(spaces, isRead)) return std::nullopt;
  return spaces;
}

}  // namespace memwalk::hotspot
