#include "allocators/pymalloc/pymalloc.hpp"

#include "allocators/pymalloc/activity.hpp"
#include "allocators/pymalloc/damage.hpp"
#include "allocators/pymalloc/immortal.hpp"
#include "allocators/pymalloc/pool.hpp"
#include "allocators/pymalloc/state.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::pymalloc {
namespace {

constexpr const char* kAllocator = "pymalloc";
constexpr const char* kMidUpdate = "A thread was inside pymalloc";

enum List : uint32_t { Freed, Fresh, EmptyPools, FreshPools };
constexpr std::array kListNames = {"freed", "fresh", "empty pools", "fresh pools"};

// An object lies after its collector's links, and some pointers to it have flags in their low bits.
constexpr SpanTraits kTraits{.interiorPointers = true};

// An arena's carved pools.
struct SortedPools {
  std::vector<Pool> used;
  std::vector<Pool> empty;
  std::vector<Range> unsound;
};

SortedPools sortPools(const Image& image, const Arena& arena) {
  const auto balances = [&](const Pool& pool) {
    return pool.balances([&](Address block) { return image.pointer(block); });
  };
  SortedPools pools;
  for (Address at = arena.carved.start; at < arena.carved.end; at += arena.geometry.poolBytes) {
    const std::optional<Pool> pool = readPool(image, at, arena.geometry);
    if (!pool || pool->arenaIndex != arena.index || (pool->usedBlocks != 0 && !balances(*pool))) {
      pools.unsound.push_back(Range::sized(at, arena.geometry.poolBytes));
    } else {
      (pool->usedBlocks != 0 ? pools.used : pools.empty).push_back(*pool);
    }
  }
  // The long lists of empty pools are worth following only if the arena's own count of them
  // differs.
  if (pools.empty.size() + arena.freshPools() != arena.freePools) {
    std::erase_if(pools.empty, [&](const Pool& pool) {
      if (balances(pool)) return false;
      pools.unsound.push_back(pool.range);
      return true;
    });
  }
  return pools;
}

// The steps of reading one table's arenas as a zone, in the order of run().
class TableWalk {
 public:
  TableWalk(const Target& target, const ArenaTable& table, HeapFacts& facts)
      : image_(*target.image),
        table_(table),
        facts_(facts),
        zone_(static_cast<uint32_t>(facts.zones.size())),
        pointedAt_(bytesPointedAt(target.threads)),
        pools_(table.arenas.size()) {}

  void run(std::string name, const WalkOptions& options, std::vector<Span>& spans) {
    addZone(std::move(name));
    parallelFor(pools_.size(), [&](size_t i) { pools_[i] = sortPools(image_, table_.arenas[i]); });
    SlabHeap heap(kAllocator, image_, options, facts_, slabs());
    heap.releaseChains(chains());
    addFreeSpace(heap);
    if (options.listFreeBlocks) addStateInBlocks();
    reportBadRecords(heap);
    reportUnsoundPools(heap);
    std::move(heap).finish(spans);
  }

 private:
  // The table and the radix map are malloc's blocks, and the interpreter's variables hold them.
  void addZone(std::string name) {
    std::vector<Range> memory;
    memory.reserve(table_.arenas.size());
    for (const Arena& arena : table_.arenas) memory.push_back(arena.range);
    Zone zone{
        .allocator = kAllocator, .name = std::move(name), .memory = RangeSet(std::move(memory))};
    for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
    facts_.zones.push_back(std::move(zone));
  }

  std::vector<Slab> slabs() const {
    std::vector<Slab> slabs;
    for (const SortedPools& pools : pools_) {
      for (const Pool& pool : pools.used) {
        slabs.push_back({pool.carved().start, pool.blockBytes, pool.carvedBlocks, zone_, kTraits});
      }
    }
    return slabs;
  }

  std::vector<Chain> chains() const {
    std::vector<Chain> chains;
    for (const SortedPools& pools : pools_) {
      for (const Pool& pool : pools.used) {
        if (!pool.freeList) continue;
        chains.push_back({pool.freeList, {Freed}, pool.blockBytes, "a pymalloc pool"});
      }
    }
    return chains;
  }

  void addFreeSpace(SlabHeap& heap) const {
    for (const SortedPools& pools : pools_) {
      for (const Pool& pool : pools.used) {
        heap.addFree(Range::sized(pool.carved().end, pool.blockBytes), zone_, {Fresh},
                     pool.freshBlocks());
      }
      for (const Pool& pool : pools.empty) heap.addFree(pool.range, zone_, {EmptyPools});
    }
    for (const Arena& arena : table_.arenas) {
      heap.addFree(Range::sized(arena.carved.end, arena.geometry.poolBytes), zone_, {FreshPools},
                   arena.freshPools());
    }
  }

  void addStateInBlocks() {
    for (const Arena& arena : table_.arenas) {
      facts_.stateInBlocks.push_back(Range::sized(
          table_.start + uint64_t{arena.index} * ArenaRecord::kBytes, ArenaRecord::kBytes));
    }
    for (const SortedPools& pools : pools_) {
      for (const Pool& pool : pools.empty)
        facts_.stateInBlocks.push_back(Range::sized(pool.range.start, PoolHeader::kBytes));
    }
  }

  void reportBadRecords(SlabHeap& heap) {
    for (const Address record : table_.badRecords) {
      if (pointedAt_.overlaps(Range::sized(record, ArenaRecord::kBytes))) {
        facts_.midUpdate = kMidUpdate;
      } else {
        heap.reportDamage(badArenaRecord(record));
      }
    }
  }

  // All of a broken pool is scanned as a root. If its blocks counted as used, the free ones would
  // be reported as leaks.
  void reportUnsoundPools(SlabHeap& heap) {
    for (const SortedPools& pools : pools_) {
      for (const Range pool : pools.unsound) {
        if (pointedAt_.overlaps(pool)) {
          facts_.midUpdate = kMidUpdate;
          facts_.unread.push_back(pool);
          facts_.zones[zone_].unreadBytes += pool.size();
        } else {
          heap.reportUnread(pool, zone_, brokenPool(pool.start));
        }
      }
    }
  }

  const Image& image_;
  const ArenaTable& table_;
  HeapFacts& facts_;
  uint32_t zone_;
  RangeSet pointedAt_;
  std::vector<SortedPools> pools_;  // as the table's arenas
};

class Pymalloc final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    if (program.memory.wordBytes() != kWordBytes) return false;
    if (!program.target.image) {
      // Reading symbols from a running process is slow. Missing an interpreter in another module
      // only costs a second capture.
      return std::any_of(program.modules.begin(), program.modules.end(), [](const Module& module) {
        return (module.isMain || module.name().starts_with("libpython")) && isInterpreter(module);
      });
    }
    tables_.clear();
    immortal_.clear();
    bool found = false;
    for (const Module& module : program.modules) {
      if (!isInterpreter(module)) continue;
      const std::vector<ArenaTable> tables = findArenaTables(*program.target.image, module);
      if (tables.empty() && !isUnused(*program.target.image, module)) return false;
      tables_.insert(tables_.end(), tables.begin(), tables.end());
      std::ranges::copy(findImmortalStrings(program, module), std::back_inserter(immortal_));
      found = true;
    }
    return found;
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    for (const Thread& thread : threads) {
      if (isMidUpdate(thread, memory)) busy.push_back(thread.id());
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    facts.heldBlocks.insert(facts.heldBlocks.end(), immortal_.begin(), immortal_.end());
    for (size_t i = 0; i < tables_.size(); ++i) {
      TableWalk(target, tables_[i], facts)
          .run(i == 0 ? "Python arenas" : fmt::format("Python arenas {}", i + 1), options, spans);
    }
  }

 private:
  std::vector<ArenaTable> tables_;
  std::vector<Address> immortal_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Pymalloc>(); }

}  // namespace memwalk::pymalloc
