#include "allocators/jemalloc/jemalloc.hpp"

#include "allocators/jemalloc/activity.hpp"
#include "allocators/jemalloc/damage.hpp"
#include "allocators/jemalloc/extents.hpp"
#include "allocators/jemalloc/tcache.hpp"
#include "base/error.hpp"
#include "heap/slab_heap.hpp"
#include "heap/variables.hpp"

namespace memwalk::jemalloc {
namespace {

constexpr const char* kAllocator = "jemalloc";
constexpr const char* kTrimCall = "mallctl(\"arena.4096.purge\")";

enum List : uint32_t { Cached, Regions, Dirty, Muzzy, Retained };
constexpr std::array kListNames = {"tcache", "slab", "dirty", "muzzy", "retained"};

struct Copy {
  std::string module;
  Signs signs;
  Instance instance;  // empty on a running process
};

void extend(std::vector<Range>& ranges, Range next) {
  if (!ranges.empty() && ranges.back().end == next.start) {
    ranges.back().end = next.end;
  } else {
    ranges.push_back(next);
  }
}

// The steps of reading one copy's arenas, in the order of run().
class InstanceWalk {
 public:
  InstanceWalk(const Target& target, const Copy& copy, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        instance_(copy.instance),
        facts_(facts),
        tree_(readRuns(image_, instance_)) {
    for (const Thread& thread : target.threads) {
      if (isInside(thread, image_, copy.signs)) inside_.push_back(&thread);
    }
  }

  void run(const std::string& namePrefix, const WalkOptions& options, std::vector<Span>& spans) {
    addZones(namePrefix);
    dropStrays();
    addMemory();
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    reportBrokenLists(heap);
    addFreeSpace(heap);
    for (const Tcache& cache : findTcaches(target_, instance_)) releaseCache(heap, cache);
    addThreadData();
    for (const Thread* thread : inside_) holdBlocksInTransit(*thread);
    if (!inside_.empty()) facts_.midUpdate = "A thread was inside jemalloc";
    std::move(heap).finish(spans);
  }

 private:
  static constexpr uint32_t kNoZone = UINT32_MAX;

  uint32_t zoneOf(const Run& run) const { return zones_[run.arenaIndex]; }

  void addZones(const std::string& namePrefix) {
    zones_.assign(ExtentRecord::kArenaIndex.of(UINT64_MAX) + 1, kNoZone);
    for (const auto& [index, base] : instance_.bases) {
      if (index >= zones_.size()) continue;
      zones_[index] = static_cast<uint32_t>(facts_.zones.size());
      Zone zone{.allocator = kAllocator,
                .name = fmt::format("{}arena {}", namePrefix, index),
                .bookkeeping = base.blocks};
      for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
      // There is no telling what the program's own hooks would do.
      if (base.hooks == instance_.bases.at(0).hooks) zone.trim = Trim{kTrimCall};
      facts_.heldBlocks.push_back(base.hooks);
      facts_.zones.push_back(std::move(zone));
    }
  }

  // Drops the extents of unknown arenas. They are then in no zone, and are scanned as roots.
  void dropStrays() {
    std::erase_if(tree_.runs, [&](const Run& run) {
      if (zoneOf(run) == kNoZone) tree_.strayPages.push_back(run.range.start);
      return zoneOf(run) == kNoZone;
    });
  }

  void addMemory() {
    const uint32_t first = zones_.front();
    std::vector<std::vector<Range>> memory(facts_.zones.size() - first);
    std::vector<std::vector<Range>> purgeable(memory.size());
    for (const Run& run : tree_.runs) {
      extend(memory[zoneOf(run) - first], run.range);
      if (run.state == Run::State::Dirty || run.state == Run::State::Muzzy)
        extend(purgeable[zoneOf(run) - first], run.range);
    }
    for (size_t i = 0; i < memory.size(); ++i) {
      Zone& zone = facts_.zones[first + i];
      zone.memory = RangeSet(std::move(memory[i]));
      if (zone.trim) zone.trim->released = RangeSet(std::move(purgeable[i]));
    }
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    slabs.reserve(tree_.runs.size());
    for (const Run& run : tree_.runs) {
      if (run.state == Run::State::Slab || run.state == Run::State::Large)
        slabs.push_back({run.firstSlot, run.slotBytes, run.slots, zoneOf(run)});
    }
    return slabs;
  }

  void reportBrokenLists(SlabHeap& heap) const {
    for (const Address page : tree_.strayPages) {
      heap.reportDamage(strayExtent(page));
    }
    for (const auto& [index, base] : instance_.bases) {
      if (base.whole) continue;
      heap.reportDamage(brokenBase(base.record));
    }
    if (instance_.threadsBreakAt) {
      heap.reportDamage(brokenThreadList(*instance_.threadsBreakAt));
    }
  }

  void addFreeSpace(SlabHeap& heap) {
    for (const Run& run : tree_.runs) {
      switch (run.state) {
        case Run::State::Slab:
          if (run.freeSlots == 0) break;
          forEachFreeRegion(image_, run, [&](Address region) { heap.release(region, {Regions}); });
          break;
        case Run::State::Large: break;
        case Run::State::Dirty: heap.addFree(run.range, zoneOf(run), {Dirty}); break;
        case Run::State::Muzzy: heap.addFree(run.range, zoneOf(run), {Muzzy}); break;
        case Run::State::Retained: heap.addFree(run.range, zoneOf(run), {Retained}); break;
        case Run::State::Unsound: leaveUnread(heap, run); break;
      }
    }
  }

  void leaveUnread(SlabHeap& heap, const Run& run) {
    heap.reportUnread(run.range, zoneOf(run), badExtentRecord(run.range.start));
  }

  Range slotAround(Address address) const {
    const Run* run = containing(tree_.runs, address);
    if (run == nullptr || run->slots == 0 || address < run->firstSlot) return {};
    return Range::sized(address - (address - run->firstSlot) % run->slotBytes, run->slotBytes);
  }

  // The cache's stacks, if they lie in the first base, as they do from 5.3.1 under the option
  // metadata_thp. Otherwise empty.
  Range stacksInBase(const Tcache& cache) const {
    constexpr uint64_t kLargestStack = 64 * kKiB;
    const Address firstBottom = cache.stacks.front().pointers.end;
    for (const Range block : instance_.bases.at(0).blocks) {
      if (block.contains(firstBottom))
        return block.clippedTo({firstBottom - kLargestStack, cache.stacks.back().pointers.end});
    }
    return {};
  }

  // The stacks keep stale pointers above their tops, so their block must not be scanned.
  void releaseCache(SlabHeap& heap, const Tcache& cache) {
    Range block = heap.usedSlotAt(slotAround(cache.stacks.front().pointers.end - 1).start);
    heap.withdraw(block.start);
    if (block.empty()) block = stacksInBase(cache);
    // A cache that the program made has no owner, so any thread may be using it.
    const bool isChanging = std::any_of(inside_.begin(), inside_.end(), [&](const Thread* thread) {
      return cache.thread == nullptr || cache.thread == thread;
    });
    const FreePlace place{Cached, cache.thread ? std::optional(cache.thread->id()) : std::nullopt};
    bool sound = true;
    Address freedTwice;
    for (const auto& [stack, bytes] : cache.stacks) {
      sound = sound && block.contains(stack);
      if (!block.contains(stack)) continue;
      // free moves the top before it stores the pointer.
      for (Address at = stack.start + (isChanging ? kWordBytes : 0); at < stack.end;
           at += kWordBytes) {
        const Address cached = image_.pointer(at);
        if (heap.release(cached, place, bytes)) continue;
        sound = false;
        if (heap.isFree(cached) && slotAround(cached).start == cached) freedTwice = cached;
      }
    }
    if (isChanging) {
      holdPointersIn(block);
    } else if (!sound) {
      heap.reportDamage(brokenTcache(cache.record, freedTwice));
    }
  }

  // A bin is filled before its top moves.
  void holdPointersIn(Range block) {
    forEachPointer(image_, RangeSet({block}),
                   [&](Address /*at*/, Address value) { facts_.heldBlocks.push_back(value); });
  }

  void addThreadData() {
    const Layout::ThreadData& layout = instance_.layout.thread;
    for (const Address data : instance_.threads) {
      facts_.zones[zones_.front()].bookkeeping.push_back(Range::sized(data, layout.bytes));
      for (const uint64_t offset : layout.ownBlocks)
        facts_.heldBlocks.push_back(image_.pointer(data + offset));
    }
  }

  // While jemalloc hands a block out, the thread may refer to it only by its extent's record.
  void holdBlocksInTransit(const Thread& thread) {
    constexpr uint64_t kFrameWords = 128;
    const auto hold = [&](Address record) {
      facts_.heldBlocks.push_back(image_.pointer(record + ExtentRecord::kAddress));
    };
    for (const unsigned position : thread.arch().registers.general)
      hold({thread.generalRegister(position)});
    for (uint64_t slot = 0; slot < kFrameWords; ++slot)
      hold(image_.pointer(thread.stackPointer() + slot * kWordBytes));
  }

  const Target& target_;
  const Image& image_;
  const Instance& instance_;
  HeapFacts& facts_;
  Runs tree_;
  std::vector<const Thread*> inside_;
  std::vector<uint32_t> zones_;  // by arena index
};

class Jemalloc final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    copies_.clear();
    if (program.memory.wordBytes() != kWordBytes) return false;
    for (const Module& module : program.modules) {
      if (!mayHaveJemalloc(module)) continue;
      if (!program.target.image) {
        locateCode(program, module);
      } else if (hasBase(*program.target.image, module) && !locateState(program, module)) {
        return false;
      }
    }
    return !copies_.empty();
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    for (const Copy& copy : copies_) {
      for (const Thread& thread : threads) {
        if (isInside(thread, memory, copy.signs)) busy.push_back(thread.id());
      }
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    for (const Copy& copy : copies_) {
      if (!copy.instance.root) continue;
      InstanceWalk(target, copy, facts)
          .run(copies_.size() > 1 ? copy.module + ": " : "", options, spans);
    }
  }

 private:
  void locateCode(const Program& program, const Module& module) {
    const std::optional<Address> root =
        isLibrary(module) ? Address() : estimateRoot(program.memory, module);
    if (root)
      copies_.push_back(
          {.signs = {program, module, findCode(program.target, program.memory, module, *root)}});
  }

  bool locateState(const Program& program, const Module& module) {
    std::optional<Instance> instance = findInstance(*program.target.image, module);
    if (!instance) return false;
    const std::vector<Thread>& threads = program.target.threads;
    const bool allAsleep =
        std::all_of(threads.begin(), threads.end(), std::mem_fn(&Thread::isBlocked));
    const Range code =
        allAsleep ? Range() : findCode(program.target, program.memory, module, instance->root);
    copies_.push_back({std::string(module.name()), {program, module, code}, std::move(*instance)});
    return true;
  }

  std::vector<Copy> copies_;
};

}  // namespace

bool isInUse(const Program& program, const Module& module) {
  return program.memory.wordBytes() == kWordBytes && mayHaveJemalloc(module) &&
         hasBase(*program.target.image, module);
}

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Jemalloc>(); }

}  // namespace memwalk::jemalloc
