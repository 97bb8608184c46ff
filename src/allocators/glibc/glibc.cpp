#include "allocators/glibc/glibc.hpp"

#include <map>

#include "allocators/glibc/activity.hpp"
#include "allocators/glibc/arena_walk.hpp"
#include "allocators/glibc/damage.hpp"
#include "allocators/glibc/mmapped.hpp"
#include "allocators/glibc/tcache.hpp"
#include "allocators/glibc/tcache_key.hpp"
#include "allocators/glibc/trim.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/saturating.hpp"
#include "base/units.hpp"

namespace memwalk::glibc {
namespace {

// Where malloc may have memory that nothing lists.
RangeSet unclaimedMemory(const Target& target, const HeapFacts& facts, std::vector<Range> claimed) {
  std::vector<Range> anonymous;
  for (const Region& region : target.regions) {
    if (region.isAnonymous() || (!region.shared && region.name.starts_with("/anon_hugepage"))) {
      anonymous.push_back(region.range);
    }
  }
  for (const RuntimeArea& area : facts.areas)
    claimed.insert(claimed.end(), area.memory.begin(), area.memory.end());
  return RangeSet(std::move(anonymous)) - RangeSet(std::move(claimed)) - facts.owned();
}

// Another allocator's blocks may lie where sbrk was called between runs, and spans may not overlap.
void addWithoutGaps(Span span, const RangeSet& memory, std::vector<Span>& spans) {
  const std::span<const Range> runs = memory.near(span.blocks.range());
  if (runs.size() <= 1) {
    spans.push_back(std::move(span));
    return;
  }
  Range run;
  span.blocks.forEachBlock([&](Range block) {
    if (!run.contains(block)) {
      const std::span<const Range> around = memory.near(block);
      // The zone's memory may go straight on into another span.
      const Address end =
          around.empty() ? block.end : std::min(around.back().end, span.blocks.range().end);
      run = {block.start, std::max(block.end + span.blocks.geometry().slack, end)};
      spans.push_back({span.zone, BlockMap(run, span.blocks.geometry())});
    }
    spans.back().blocks.add(block.start, block.size());
  });
}

// The steps of reading one malloc's arenas, in the order of run().
class InstanceWalk {
 public:
  InstanceWalk(const Target& target, const Instance& instance, const WalkOptions& options,
               const Transit& transit, HeapFacts& facts)
      : target_(target),
        image_(*target.image),
        instance_(instance),
        layout_(instance.layout),
        options_(options),
        transit_(transit),
        facts_(facts) {}

  std::vector<Span> run(const std::optional<Parameters>& parameters,
                        const std::string& namePrefix) {
    addArenas(namePrefix);
    SpanTable spans(walkStretches(findStretches(parameters)));
    if (spans.dropped() != 0) facts_.report(overlappingArenas());
    FreeListReader reader(image_, layout_, options_, spans, facts_);
    readFreeLists(reader);
    checkBinTotals();
    predictTrim(spans, reader, parameters ? parameters->raisedMmapThreshold : std::nullopt);
    noteThreadsInside(reader);
    return {std::move_iterator(spans.spans().begin()), std::move_iterator(spans.spans().end())};
  }

 private:
  Zone& zoneOf(const Arena& arena) { return facts_.zones[arena.zone]; }

  void addArenas(const std::string& namePrefix) {
    const ArenaRing ring = readArenaRing(instance_, image_);
    for (const Address state : ring.arenas) {
      Zone zone{.allocator = kAllocator,
                .name = namePrefix +
                        (arenas_.empty() ? "main arena" : fmt::format("arena {}", arenas_.size()))};
      for (const char* list : {"tcache", "fast", "unsorted", "small", "large", "top"}) {
        zone.freeLists.push_back({.name = list});
      }
      arenas_.push_back({.state = state, .zone = static_cast<uint32_t>(facts_.zones.size())});
      arenas_.back().locked = image_.integer(state, 4).value_or(0) != 0;
      arenas_.back().hasCrashed = target_.hasCrashed();
      facts_.zones.push_back(std::move(zone));
    }
    zoneOf(arenas_.front())
        .bookkeeping.push_back(Range::sized(instance_.mainArena, layout_.stateBytes()));
    if (ring.brokenAt) facts_.report(brokenArenaList(*ring.brokenAt));
  }

  void reportArena(Arena& arena, std::optional<Damage> problem) {
    if (!problem) return;
    arena.wholeWalk = false;
    problem->zone = zoneOf(arena).name;
    constexpr uint64_t kMostTold = 8;
    if (++problems_ <= kMostTold) return facts_.report(std::move(*problem));
    if (problems_ == kMostTold + 1) facts_.caveats.incomplete("The arenas have more damage.");
    facts_.damage.add(std::move(*problem));
  }

  std::vector<Stretch> findStretches(const std::optional<Parameters>& parameters) {
    std::vector<Stretch> heaps;
    std::vector<Range> claimed;
    for (size_t position = 1; position < arenas_.size(); ++position) {
      std::optional<Damage> problem;
      for (const Stretch& heap :
           findHeaps(target_, layout_, position, arenas_[position].state, problem)) {
        heaps.push_back(heap);
        claimed.push_back({heap.memory.start, heap.reserve.end});
        zoneOf(arenas_[position]).bookkeeping.push_back(heap.reserve);
      }
      reportArena(arenas_[position], problem);
    }
    std::optional<Damage> problem;
    // The main arena is usually the largest, so it starts first.
    std::vector<Stretch> stretches =
        findMainStretches(target_, instance_, parameters,
                          unclaimedMemory(target_, facts_, std::move(claimed)), problem);
    reportArena(arenas_.front(), problem);
    stretches.insert(stretches.end(), heaps.begin(), heaps.end());
    return stretches;
  }

  void reportHeader(Arena& arena, const BrokenHeader& broken, Address limit) {
    // The header's first word is still the last of the block before.
    const Address sizeWord = broken.chunk + layout_.word;
    const Range unread{std::min(sizeWord, limit),
                       broken.nextSound ? *broken.nextSound + layout_.word : limit};
    const Range before = broken.previous
                             ? Range::sized(broken.previous + layout_.header(),
                                            layout_.usable(broken.chunk - broken.previous))
                             : Range();
    reportArena(arena,
                image_.knows(Range::sized(sizeWord, layout_.word))
                    ? brokenHeader(broken.chunk, broken.chunk + layout_.header(), before, unread)
                    : missingHeader(sizeWord, before));
    if (!unread.empty()) facts_.unread.push_back(unread);
    zoneOf(arena).unreadBytes += unread.size();
  }

  std::vector<Span> walkStretches(const std::vector<Stretch>& stretches) {
    std::vector<std::optional<WalkedStretch>> walks(stretches.size());
    parallelFor(stretches.size(),
                [&](size_t i) { walks[i] = walkStretch(image_, layout_, stretches[i]); });

    std::vector<Span> spans;
    std::vector<std::vector<Range>> memory(arenas_.size());
    std::vector<uint64_t> spanned(arenas_.size());
    for (size_t i = 0; i < stretches.size(); ++i) {
      WalkedStretch& walk = *walks[i];
      const size_t position = stretches[i].arena;
      Arena& arena = arenas_[position];
      memory[position].insert(memory[position].end(), walk.memory.begin(), walk.memory.end());
      spanned[position] += stretches[i].memory.size();
      arena.freeByHeaders += walk.chunks.free;
      tcacheSized_.insert(tcacheSized_.end(), walk.chunks.tcacheSized.begin(),
                          walk.chunks.tcacheSized.end());
      if (!walk.top.empty()) tops_[arena.zone] = walk.top;
      for (const BrokenHeader& broken : walk.brokenHeaders)
        reportHeader(arena, broken, stretches[i].run.limit);
      spans.push_back({arena.zone, std::move(walk.blocks)});
    }
    for (size_t position = 0; position < arenas_.size(); ++position) {
      zoneOf(arenas_[position]).memory = RangeSet(std::move(memory[position]));
      checkSystemMemory(arenas_[position], spanned[position]);
    }
    return spans;
  }

  // glibc counts what the program took with sbrk only while the arena is contiguous.
  void checkSystemMemory(Arena& arena, uint64_t withGaps) {
    const uint64_t expected = image_.word(arena.state + layout_.systemMemory);
    const uint64_t found = zoneOf(arena).memory.bytes();
    if (arena.wholeWalk && (expected < found || expected > withGaps)) {
      reportArena(arena, wrongSystemMemory(expected, found));
    }
  }

  void readFreeLists(FreeListReader& reader) {
    const FoundCaches found = findTcaches(reader, target_, arenas_, tcacheSized_);
    LinkVote vote(reader);
    voteOnFastbins(reader, arenas_, vote);
    voteOnTcaches(reader, found.caches, vote);
    const uint64_t damageBefore = facts_.damage.count();
    readTcaches(reader, found.caches, vote.result());
    const bool isCacheBroken = facts_.damage.count() != damageBefore;
    readBins(reader, arenas_, vote.result());
    checkTcacheKeys(reader, found.caches, vote.result(), target_);
    holdUnreadCaches(reader, found, isCacheBroken);
    for (const auto& [zone, top] : tops_) {
      FreeBin bin;
      reader.count(top.start + layout_.header(), top.size(), zone, Top, bin);
      reader.addBin(zone, Top, bin);
    }
  }

  // A thread that ends takes its cache out of its TLS first, and then frees the blocks in it.
  bool isCacheBeingEmptied(const FreeListReader& reader, const FoundCaches& found) const {
    return std::ranges::any_of(transit_.recentWords, [&](Address word) {
      return formatOf(reader, word) && std::ranges::none_of(found.caches, [&](const auto& cache) {
               return cache.block == word && cache.thread;
             });
    });
  }

  // The links of a cache are mangled, so the blocks of one that was not read would count as lost.
  void holdUnreadCaches(FreeListReader& reader, const FoundCaches& found, bool isCacheBroken) {
    const bool isExplained = isCacheBroken || isCacheBeingEmptied(reader, found);
    if (!isExplained && !found.mayLackSome) return;
    const std::vector<Address> blocks = findBlocksWithTcacheKey(reader, instance_, target_);
    for (const Address block : blocks) reader.hold(block);
    if (blocks.empty() || isExplained) return;
    facts_.caveats.incomplete(fmt::format(
        "This glibc's thread caches have a layout that memwalk does not know. {} in them, such as "
        "the one at {}, count as used.",
        counted(blocks.size(), "free block"), hex(blocks.front())));
  }

  void checkBinTotals() {
    for (const Arena& arena : arenas_) {
      Zone& zone = zoneOf(arena);
      const Tally binned = zone.freeLists[Unsorted].tally() + zone.freeLists[Small].tally() +
                           zone.freeLists[Large].tally();
      if (binned == arena.freeByHeaders) continue;
      zone.unreadBytes += minus(arena.freeByHeaders.bytes, binned.bytes);
      if (!facts_.caveats.complete) continue;  // the cause has been named
      Damage mismatch = wrongBinTotal(zone.name, arena.locked, arena.freeByHeaders, binned);
      // In a locked arena this is an update that is under way, and not damage.
      arena.locked ? facts_.caveats.warn(mismatch.describe()) : facts_.report(std::move(mismatch));
    }
  }

  void predictTrim(const SpanTable& spans, const FreeListReader& reader,
                   std::optional<uint64_t> raisedMmapThreshold) {
    const RangeSet fixed = RangeSet(reader.cachedChunks()) | RangeSet(facts_.unread);
    std::map<uint32_t, std::vector<Range>> runs;
    for (const Span& span : spans.spans()) addFreeRuns(layout_, span.blocks, runs[span.zone]);
    for (const Arena& arena : arenas_) {
      const Range top = tops_[arena.zone];
      runs[arena.zone].push_back(top);
      const Region* region = target_.regionAt(top.end - 1);  // madvise may have split the heap
      // Only brk can shorten a heap, and only if the program has not moved it since.
      const bool topShrinks = &arena == &arenas_.front() && isContiguous(instance_, image_) &&
                              region != nullptr &&
                              top.end.alignedUp(layout_.pageBytes) == region->range.end;
      const RangeSet free = (RangeSet(std::move(runs[arena.zone])) & zoneOf(arena).memory) - fixed;
      const std::span<const Range> aroundTop = free.near(top);  // with the fast chunks below it
      zoneOf(arena).trim = {
          kTrimCall, releasedByTrim(layout_, free, top, topShrinks), topShrinks ? top : Range(),
          topShrinks || aroundTop.empty() ? Range() : aroundTop.back(), raisedMmapThreshold};
    }
  }

  void noteThreadsInside(FreeListReader& reader) {
    const Activity activity(instance_, target_.threads, image_);
    if (activity.isMidUpdate()) facts_.midUpdate = "A thread was inside malloc";
    for (const Address word : transit_.recentWords) reader.hold(word + layout_.header());
  }

  const Target& target_;
  const Image& image_;
  const Instance& instance_;
  const Layout& layout_;
  const WalkOptions& options_;
  const Transit& transit_;
  HeapFacts& facts_;

  std::vector<Arena> arenas_;
  uint64_t problems_ = 0;
  std::vector<Address> tcacheSized_;
  std::map<uint32_t, Range> tops_;  // by zone
};

void addMmappedZone(const Target& target, const Layout& layout, std::optional<Tally> expected,
                    const Transit& transit, std::vector<Span>& spans, HeapFacts& facts) {
  std::vector<Range> writable;
  for (const Region& region : target.regions) {
    if (region.writable) writable.push_back(region.range);
  }
  const std::vector<MmappedChunk> chunks =
      findMmappedChunks(*target.image, layout, unclaimedMemory(target, facts, {}),
                        RangeSet(std::move(writable)), transit, expected);
  const Tally found = mappingsOf(chunks);
  if (!expected) {
    facts.caveats.incomplete(
        "glibc's count of mmapped blocks was not found, so they are unchecked.");
  } else if (!agreesWithCount(layout, chunks, *expected)) {
    facts.report(wrongMmappedTotal(*expected, found));
  }
  if (chunks.empty()) return;

  std::vector<Range> mappings;
  for (const MmappedChunk& chunk : chunks) {
    mappings.push_back(chunk.mapping);
    if (chunk.isInTransit) facts.heldBlocks.push_back(chunk.block.start);
    spans.push_back({static_cast<uint32_t>(facts.zones.size()), BlockMap::ofOneBlock(chunk.block)});
  }
  facts.zones.push_back({.allocator = kAllocator,
                         .name = "mmapped",
                         .memory = RangeSet(std::move(mappings)),
                         .trim = Trim{kTrimCall}});
}

class Ptmalloc final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    instances_ = findInstances(program.target, program.memory);
    const bool found = !instances_.empty();
    std::erase_if(instances_, [](const Instance& instance) { return !instance.initialised; });
    return found;
  }

  std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                 const Memory& memory) const override {
    std::vector<pid_t> busy;
    for (const Instance& instance : instances_) {
      const std::vector<pid_t> updaters = Activity(instance, threads, memory).updaters();
      busy.insert(busy.end(), updaters.begin(), updaters.end());
    }
    return busy;
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (instances_.empty()) return;
    Transit transit;
    for (const Instance& instance : instances_) {
      transit.add(Activity(instance, target.threads, *target.image).threadsWithBlocksInTransit(),
                  target);
    }
    std::optional<Tally> mmapped = Tally();
    for (size_t i = 0; i < instances_.size(); ++i) {
      const std::optional<Parameters> parameters = findParameters(instances_[i], target);
      mmapped =
          mmapped && parameters ? std::optional(*mmapped + parameters->mmapped) : std::nullopt;
      const std::string prefix = instances_.size() > 1 ? fmt::format("libc {}: ", i + 1) : "";
      for (Span& span :
           InstanceWalk(target, instances_[i], options, transit, facts).run(parameters, prefix)) {
        const RangeSet& memory = facts.zones[span.zone].memory;
        addWithoutGaps(std::move(span), memory, spans);
      }
    }
    addMmappedZone(target, instances_.front().layout, mmapped, transit, spans, facts);
  }

 private:
  std::vector<Instance> instances_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Ptmalloc>(); }

}  // namespace memwalk::glibc
