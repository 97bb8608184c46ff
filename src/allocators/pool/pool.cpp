#include "allocators/pool/pool.hpp"

#include <bit>
#include <map>

#include "allocators/mapped_memory.hpp"
#include "allocators/pool/contents.hpp"
#include "allocators/pool/damage.hpp"
#include "allocators/pool/extents.hpp"
#include "allocators/pool/records.hpp"
#include "allocators/zone_names.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "heap/loose_blocks.hpp"
#include "layout/pool.h"
#include "target/annotations.hpp"

namespace memwalk::pool {
namespace {

// How a pool is known: from libmemwalk-annotate's records, or from Valgrind's client requests.
enum class Source { Records, Requests };

// Pools that agree in all of these can be shown as one zone.
using Kind = std::tuple<std::string, bool, uint64_t, std::optional<PointerEncoding>, Source>;

class PoolWalk {
 public:
  PoolWalk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
           HeapFacts& facts)
      : target_(target),
        options_(options),
        spans_(spans),
        facts_(facts),
        mapped_(mappedMemory(target)) {}

  void read(const Registry& registry) {
    const RangeSet metadata = mappingsOf(registry, target_);
    metadata_.insert(metadata_.end(), metadata.begin(), metadata.end());
    std::optional<Address> damage;
    ExtentReader reader(*target_.image, metadata);
    for (const Record& record : readRecords(registry, *target_.image, metadata, damage)) {
      const Kind kind{record.name, record.collected, record.redZone, record.encoding,
                      Source::Records};
      add(kind,
          {reader.read(record.chunks, damage), reader.read(record.ranges, damage), record.misuses});
    }
    if (damage) facts_.report(brokenMetadata(*damage));
  }

  // Call this after read(): a pool that has records repeats them as requests.
  void addRequested(std::span<const Annotations::Chunk> chunks) {
    if (chunks.empty()) return;
    const RangeSet metadata(metadata_);
    const std::vector<Range> recorded = allChunks();
    std::map<std::optional<uint64_t>, Contents> byKey;
    uint64_t overlapping = 0;
    for (const auto& [range, key, stack] : chunks) {
      if (metadata.contains(Range::sized(range.start, 1)) ||
          (key && std::ranges::binary_search(recorded, range.start, {}, &Range::start)))
        continue;
      std::vector<Range>& pool = byKey[key].chunks;
      if (!pool.empty() && range.start < pool.back().end) {
        ++overlapping;
      } else {
        pool.push_back(range);
      }
    }
    for (auto& [key, contents] : byKey) {
      add({key ? "VALGRIND_MEMPOOL" : "VALGRIND_MALLOCLIKE_BLOCK", false, 0, {}, Source::Requests},
          std::move(contents));
    }
    if (overlapping != 0) {
      facts_.caveats.incomplete(fmt::format(
          "Of the blocks that it describes to Valgrind, {} left out for overlapping "
          "others. Look for a missing VALGRIND_FREELIKE_BLOCK or VALGRIND_MEMPOOL_FREE.",
          overlapping == 1 ? "one is" : formatCount(overlapping) + " are"));
    }
  }

  void finish() && {
    std::vector<const Kind*> kinds;
    std::vector<Contents> zones;
    for (auto& [kind, group] : pools_) {
      for (Contents& contents : mergeDisjoint(std::move(group)))
        zones.push_back(std::move(contents));
      kinds.resize(zones.size(), &kind);
    }
    divideSharedRanges(zones);
    for (size_t i = 0; i < zones.size(); ++i) addZone(*kinds[i], std::move(zones[i]));
    // All pools share this metadata, so with several zones it belongs to none of them.
    std::vector<Range>& owner = zones.size() == 1 ? facts_.zones.back().bookkeeping : facts_.spare;
    owner.insert(owner.end(), metadata_.begin(), metadata_.end());
  }

 private:
  std::vector<Range> allChunks() const {
    std::vector<Range> chunks;
    for (const auto& [kind, group] : pools_) {
      for (const Contents& pool : group)
        chunks.insert(chunks.end(), pool.chunks.begin(), pool.chunks.end());
    }
    std::ranges::sort(chunks);
    return chunks;
  }

  void add(const Kind& kind, Contents contents) {
    const auto isGone = [&](Range chunk) { return !chunk.empty() && !mapped_.contains(chunk); };
    if (const size_t gone = std::erase_if(contents.chunks, isGone); gone != 0) {
      facts_.caveats.warn(
          fmt::format("Pool {} has {} in memory that is not mapped, which are left out.",
                      std::get<0>(kind), counted(gone, "chunk")));
    }
    pools_[kind].push_back(std::move(contents));
  }

  void addZone(const Kind& kind, Contents contents) {
    const auto& [name, collected, redZone, encoding, source] = kind;
    const auto number = static_cast<uint32_t>(facts_.zones.size());
    for (BlockMap& blocks : mapLooseBlocks(contents.chunks)) {
      // A collector's references often point past a header.
      const SpanTraits traits{.collected = collected, .interiorPointers = collected};
      spans_.push_back({number, std::move(blocks), traits, encoding});
    }
    const RangeSet declared = RangeSet(std::move(contents.ranges)) & mapped_;
    facts_.zones.push_back({.allocator = "pool",
                            .name = zoneNames_.take(name.empty() ? "unnamed" : name),
                            .memory = declared | RangeSet(contents.chunks),
                            .managed = collected,
                            .mayNest = true});
    for (Range& chunk : contents.chunks) {
      // Valgrind never calls a block lost that has chunks in it.
      if (source == Source::Requests) facts_.zones.back().anchors.push_back(chunk.start);
      chunk = {chunk.start - std::min(redZone, chunk.start.value),
               Range::sized(chunk.end, redZone).end};
    }
    addFreeBlocks(declared - RangeSet(std::move(contents.chunks)), number);
    if (contents.misuses != 0) {
      facts_.caveats.warn(
          fmt::format("Pool {} was misused {}: its chunks may not be as the program has them.",
                      facts_.zones.back().name, counted(contents.misuses, "time")));
    }
  }

  void addFreeBlocks(const RangeSet& free, uint32_t zone) {
    std::map<uint64_t, FreeBin> bins;
    for (const Range block : free) {
      bins[std::bit_floor(block.size())].add(block.size());
      if (options_.listFreeBlocks) facts_.freeBlocks.push_back({block, zone, 0});
    }
    FreeList& list = facts_.zones[zone].freeLists.emplace_back(FreeList{"free"});
    for (const auto& entry : bins) list.bins.push_back(entry.second);
  }

  const Target& target_;
  const WalkOptions& options_;
  std::vector<Span>& spans_;
  HeapFacts& facts_;
  RangeSet mapped_;
  std::vector<Range> metadata_;
  std::map<Kind, std::vector<Contents>> pools_;
  ZoneNames zoneNames_;
};

class Pools final : public Allocator {
 public:
  std::string_view name() const override { return "pool"; }
  bool mayBeMalloc() const override { return false; }

  // The metadata is consistent at every instant, so no thread ever needs waiting for.
  bool locate(const Program& program) override {
    if (program.target.image) registries_ = findRegistries(program.target, program.memory);
    requested_ = readAnnotations(program.target).chunks;
    return !registries_.empty() || !requested_.empty();
  }
  std::vector<pid_t> busyThreads(std::span<const Thread> /*threads*/,
                                 const Memory& /*memory*/) const override {
    return {};
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    PoolWalk walk(target, options, spans, facts);
    for (const Registry& registry : registries_) {
      if (registry.version == MEMWALK_POOL_LAYOUT_VERSION) {
        walk.read(registry);
      } else {
        facts.caveats.incomplete(
            "Its pools are described by a newer libmemwalk-annotate. Upgrade memwalk to read "
            "them.");
      }
    }
    walk.addRequested(requested_);
    std::move(walk).finish();
  }

 private:
  std::vector<Registry> registries_;
  std::vector<Annotations::Chunk> requested_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Pools>(); }

}  // namespace memwalk::pool
