#include "space/ownership.hpp"

#include <elf.h>

#include "base/error.hpp"
#include "debuginfo/program.hpp"
#include "space/runtime_heaps.hpp"
#include "target/recorder_anchor.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

class OwnershipBuilder {
 public:
  explicit OwnershipBuilder(const Target& target) : target_(target) {}

  size_t owner(std::string name, std::string_view kind, std::optional<uint32_t> zone = {}) {
    const auto [entry, isNew] = known_.try_emplace({kind, name}, result_.owners.size());
    if (isNew) result_.owners.push_back({std::move(name), kind, zone});
    return entry->second;
  }

  // Gives `owner` the bytes of `range` that have no owner yet.
  void assign(Range range, size_t owner) {
    auto next = assigned_.upper_bound(range.start);
    for (; !range.empty(); ++next) {
      const Range taken = next == assigned_.end() ? Range{range.end, range.end}
                                                  : Range{next->second.start, next->first};
      if (range.start < taken.start)
        assigned_.emplace(std::min(range.end, taken.start), Assignment{range.start, owner});
      if (next == assigned_.end()) break;
      range.start = taken.end;
    }
  }

  template <class Ranges>
  void assignAll(const Ranges& ranges, size_t owner) {
    for (const Range range : ranges) assign(range, owner);
  }

  Ownership finish() && {
    for (const Region& region : target_.regions) {
      for (auto next = assigned_.upper_bound(region.range.start);
           next != assigned_.end() && next->second.start < region.range.end; ++next) {
        append({region.range.clippedTo({next->second.start, next->first}), &region,
                next->second.owner});
      }
    }
    return std::move(result_);
  }

 private:
  struct Assignment {
    Address start;
    size_t owner;
  };

  void append(Holding holding) {
    Holding* last = result_.holdings.empty() ? nullptr : &result_.holdings.back();
    if (last != nullptr && last->region == holding.region && last->owner == holding.owner) {
      last->range.end = holding.range.end;
    } else {
      result_.holdings.push_back(holding);
    }
  }

  const Target& target_;
  std::map<std::pair<std::string_view, std::string>, size_t> known_;
  std::map<Address, Assignment> assigned_;  // by their ends
  Ownership result_;
};

bool isInaccessible(const Region& region) {
  return !region.readable && !region.writable && !region.executable &&
         (!region.use || region.use->resident == 0);
}

size_t recorderIn(OwnershipBuilder& builder) { return builder.owner("memwalk recorder", "named"); }

void assignModules(const Program& program, OwnershipBuilder& builder) {
  const uint64_t pageBytes = program.target.pageBytes;
  for (const Module& module : program.modules) {
    const size_t data = isOfPreloadedLibrary(*module.regions.front())
                            ? recorderIn(builder)
                            : builder.owner(fmt::format("{} data", module.name()), "data");
    for (const Range range : module.data()) {
      builder.assign({range.start.alignedDown(pageBytes), range.end.alignedUp(pageBytes)}, data);
    }
    const size_t code = builder.owner(fmt::format("{} code", module.name()), "code");
    for (const Region* region : module.regions)
      builder.assign(region->range, region->writable ? data : code);
  }
}

void assignRecorder(const Target& target, const Memory& memory, OwnershipBuilder& builder) {
  std::vector<Range> ranges = findRecorderMemory(target, memory);
  for (const Region& region : target.regions) {
    if (isOfPreloadedLibrary(region)) ranges.push_back(region.range);
  }
  if (!ranges.empty()) builder.assignAll(ranges, recorderIn(builder));
}

void assignStacks(const Target& target, const Memory& memory, OwnershipBuilder& builder) {
  for (const ThreadStack& stack : findThreadStacks(target, memory)) {
    for (const Region& region : overlapping(target.regions, stack.range)) {
      if (isInaccessible(region)) continue;
      const std::string_view name = stack.isUnjoined ? kUnjoinedStacks : kThreadStacks;
      builder.assign(stack.range.clippedTo(region.range),
                     builder.owner(std::string(name), "stack"));
    }
  }
}

void assignRuntimes(const Program& program, const Heap& heap, OwnershipBuilder& builder) {
  const Target& target = program.target;
  for (const Runtime runtime : heap.runtimes) {
    const size_t owner = builder.owner(std::string(heapNameOf(runtime)), "runtime");
    for (const Range range : findRuntimeHeap(runtime, program)) {
      for (const Region& region : overlapping(target.regions, range)) {
        if (region.isAnonymous() && !region.executable)
          builder.assign(range.clippedTo(region.range), owner);
      }
    }
  }
}

std::pair<std::string, std::string_view> ownerByName(const Target& target, const Region& region,
                                                     bool heapIsKnown) {
  if (region.name == "[stack]") return {std::string(kThreadStacks), "stack"};
  if (region.name.starts_with("[v") || (target.vdso && region.range.contains(target.vdso)))
    return {"kernel pages", "kernel"};
  if (region.executable && (region.isAnonymous() || region.isSharedMemory()))
    return {"JIT code", "jit"};
  if (region.isSharedMemory()) return {"shared memory", "shared"};
  if (region.isFileBacked() || region.isOffLimits()) return {region.name, "file"};
  const bool isBare =
      region.use && !region.use->accounted && region.use->resident + region.use->swapped == 0;
  if (isInaccessible(region) || isBare) return {"guards and reservations", "reservation"};
  if (region.name.starts_with("[anon:")) return {region.name, "named"};
  if (heapIsKnown) return {"unknown", "unknown"};
  return {region.name == "[heap]" ? "brk heap" : "anonymous memory", "anonymous"};
}

// The kernel's view of a process that offers no way into its memory.
class NoMemory final : public Memory {
 public:
  using Memory::Memory;
  bool read(Address /*from*/, std::span<std::byte> into) const override {
    std::fill(into.begin(), into.end(), std::byte{0});
    return false;
  }
};

}  // namespace

Ownership findOwners(const Program& program, const Heap* heap) {
  const Target& target = program.target;
  OwnershipBuilder builder(target);
  const std::span<const Zone> zones =
      heap != nullptr ? std::span(heap->zones) : std::span<const Zone>();
  const auto ownerOf = [&](const Zone& zone) {
    return builder.owner(zone.allocator + " " + zone.name, "heap", &zone - zones.data());
  };
  assignRecorder(target, program.memory, builder);
  for (const Zone& zone : zones) builder.assignAll(zone.ownMemory(), ownerOf(zone));
  assignModules(program, builder);  // an allocator's variables count as its module's
  for (const Zone& zone : zones) builder.assignAll(zone.bookkeeping, ownerOf(zone));
  if (heap != nullptr)
    builder.assignAll(heap->spare, builder.owner("allocator bookkeeping", "named"));
  assignStacks(target, program.memory, builder);
  if (heap != nullptr) {
    for (const RuntimeArea& area : heap->areas)
      builder.assignAll(area.memory, builder.owner(area.name, area.kind));
  }
  if (heap != nullptr) assignRuntimes(program, *heap, builder);
  for (const Region& region : target.regions) {
    if (region.isVsyscall()) continue;
    auto [name, kind] = ownerByName(target, region, heap != nullptr);
    builder.assign(region.range, builder.owner(std::move(name), kind));
  }
  return std::move(builder).finish();
}

Ownership findOwnersByName(const Target& target) {
  const NoMemory nothing(target.arch->wordBytes);
  return findOwners({target, nothing}, nullptr);
}

}  // namespace memwalk
