#include "allocators/glibc/tcache.hpp"

#include <map>
#include <set>

#include "allocators/glibc/broken_list.hpp"
#include "allocators/glibc/damage.hpp"
#include "allocators/glibc/tcache_key.hpp"
#include "base/error.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk::glibc {
namespace {

constexpr unsigned kExactBins = 64;  // the rest hold chunks of mixed sizes

class CacheReader {
 public:
  CacheReader(const FreeListReader& reader, const ThreadCache& cache)
      : reader_(reader), cache_(cache) {}

  Address head(unsigned bin) const {
    return reader_.image().pointer(cache_.block + cache_.format.headsOffset() +
                                   uint64_t{bin} * reader_.layout().word);
  }

  // Where counters give the room that is left, the last bin shows how much there is at first:
  // it takes only chunks of several MiB, and only if a tunable allows that.
  int64_t length(unsigned bin) const {
    return cache_.format.countsRoom ? counter(cache_.format.bins - 1) - counter(bin) : counter(bin);
  }

  // 0 for a bin of mixed sizes.
  uint64_t chunkBytes(unsigned bin) const {
    return bin < kExactBins ? reader_.layout().smallestChunk() + bin * reader_.layout().alignment
                            : 0;
  }

  bool fits(Address block, unsigned bin) const {
    return reader_.isUsed(block) &&
           (bin >= kExactBins || reader_.chunkBytes(block) == chunkBytes(bin));
  }

  // Some bin has a chunk, and every bin starts as its counter says.
  bool hasSoundHeads() const {
    bool any = false;
    for (unsigned bin = 0; bin < cache_.format.bins; ++bin) {
      if (head(bin) ? length(bin) <= 0 || !fits(head(bin), bin) : length(bin) != 0) return false;
      any = any || head(bin);
    }
    return any;
  }

  // The counters show room, and agree with the heads in all but a few bins, which may be damaged.
  bool hasPlausibleRoom() const {
    constexpr unsigned kMostOddBins = 4;
    unsigned odd = 0;
    for (unsigned bin = 0; bin < cache_.format.bins; ++bin)
      odd += (head(bin) ? length(bin) <= 0 : length(bin) != 0) ? 1 : 0;
    return counter(cache_.format.bins - 1) != 0 && odd <= kMostOddBins;
  }

  bool hasSoundLists(Links links) const {
    for (unsigned bin = 0; bin < cache_.format.bins; ++bin) {
      Address block = head(bin);
      for (int64_t left = length(bin); left > 0;
           --left, block = links.follow(reader_.image(), block)) {
        if (!fits(block, bin)) return false;
      }
      if (block) return false;
    }
    return true;
  }

 private:
  int64_t counter(unsigned bin) const {
    const unsigned width = cache_.format.counterBytes;
    return static_cast<int64_t>(
        reader_.image().integer(cache_.block + uint64_t{bin} * width, width).value_or(0));
  }

  const FreeListReader& reader_;
  const ThreadCache& cache_;
};

// To 2.41 the two pointers are all but neighbours. Later they are further apart, and as the
// program's own variables are that near too, the block must also look like a cache.
std::optional<Address> findCacheBeside(const FreeListReader& reader, Address arenaSlot) {
  constexpr uint64_t kNearWords = 3;
  constexpr uint64_t kFarthestWords = 24;
  for (uint64_t words = 1; words <= kFarthestWords; ++words) {
    const uint64_t distance = words * reader.layout().word;
    for (const Address slot : {arenaSlot + distance, arenaSlot - distance}) {
      const Address block = reader.image().pointer(slot);
      const std::optional<TcacheFormat> format = formatOf(reader, block);
      if (!format) continue;
      const ThreadCache cache{block, *format, std::nullopt};
      if (format->countsRoom ? CacheReader(reader, cache).hasPlausibleRoom() : words <= kNearWords)
        return slot;
    }
  }
  return std::nullopt;
}

// How far TLS can reach from the thread pointer.
uint64_t roomForTls(const Target& target, const Thread& thread) {
  const Address base = thread.threadPointer();
  const Region* region = target.regionAt(base);
  if (region == nullptr) return 0;
  if (target.arch->tls.isAbove) return region->range.end - base;
  const bool stackIsBelow = Range{region->range.start, base}.contains(thread.stackPointer());
  return base - (stackIsBelow ? thread.stackPointer() : region->range.start);
}

// libc's TLS lies beside the thread pointer, past the program's own. There, the pointer to the
// thread's cache is a neighbour of the pointer to its arena. Its offset, which wraps around if it
// is negative, is the same in all threads.
std::optional<uint64_t> findTlsOffset(const FreeListReader& reader, const Target& target,
                                      std::span<const Arena> arenas) {
  const Image& image = reader.image();
  const uint64_t word = reader.layout().word;
  std::set<Address> states;
  for (const Arena& arena : arenas) states.insert(arena.state);

  for (uint64_t searched = 0, depth = 4 * kKiB; depth <= kLargestStaticTls;
       searched = depth, depth *= 64) {
    bool sawArena = false;
    for (const Thread& thread : target.threads) {
      const Address base = thread.threadPointer();
      const uint64_t farthest = std::min(depth, roomForTls(target, thread));
      for (uint64_t distance = searched + word; distance <= farthest; distance += word) {
        const Address at = target.arch->tls.isAbove ? base + distance : base - distance;
        if (!states.contains(image.pointer(at))) continue;
        sawArena = true;
        if (const auto slot = findCacheBeside(reader, at)) return *slot - base;
        break;
      }
    }
    if (sawArena) break;
  }
  return std::nullopt;
}

void readBin(FreeListReader& reader, const ThreadCache& cache, unsigned bin, Links links) {
  const CacheReader bins(reader, cache);
  const auto name = [&] {
    return fmt::format("Bin {} of {}", bin,
                       cache.thread ? fmt::format("thread {}'s tcache", *cache.thread)
                                    : "the tcache at " + hex(cache.block));
  };
  std::map<uint32_t, FreeBin> byZone;  // a thread caches whatever it frees, from any arena
  int64_t length = 0;
  Address previous;
  Address block = bins.head(bin);
  for (; block; previous = block, block = links.follow(reader.image(), block), ++length) {
    const FreeListReader::Removal removal = reader.removeUsed(block, bins.chunkBytes(bin));
    if (removal == FreeListReader::Removal::Refused) break;
    const std::optional<uint32_t> zone = reader.zoneOf(block);
    if (removal == FreeListReader::Removal::Removed && zone) {
      reader.count(block, reader.chunkBytes(block), *zone, Tcache, byZone[*zone]);
    }
  }
  for (auto& [zone, found] : byZone) {
    found.thread = cache.thread;
    reader.addBin(zone, Tcache, found);
  }
  if (block) {
    reportBrokenList(reader, {Tcache, name(), previous, block, bins.chunkBytes(bin), links});
  } else if (bins.length(bin) - length > 1) {  // it is updated just after the list, with no lock
    reader.report(shortTcacheBin(name(), previous, bins.length(bin), length));
  }
}

// As far as its lists lead to blocks that have been counted as free.
std::vector<Range> cachedBlocks(const FreeListReader& reader, const ThreadCache& cache,
                                Links links) {
  const CacheReader bins(reader, cache);
  std::vector<Range> blocks;
  for (unsigned bin = 0; bin < kExactBins; ++bin) {
    Address block = bins.head(bin);
    for (int64_t left = bins.length(bin);
         left > 0 && reader.zoneOf(block) && !reader.isUsed(block) &&
         reader.chunkBytes(block) == bins.chunkBytes(bin);
         --left, block = links.follow(reader.image(), block))
      blocks.push_back(Range::sized(block, reader.layout().usable(bins.chunkBytes(bin))));
  }
  return blocks;
}

// A thread that is awake may be between two of the stores that put a block in or take it out.
bool isSettled(const ThreadCache& cache, const Target& target) {
  const auto owner = std::ranges::find(target.threads, cache.thread, [](const Thread& thread) {
    return std::optional(thread.id());
  });
  return owner != target.threads.end() &&
         (!owner->isAwake() || (owner == target.threads.begin() && target.hasCrashed()));
}

}  // namespace

std::optional<TcacheFormat> formatOf(const FreeListReader& reader, Address block) {
  if (!reader.isUsed(block)) return std::nullopt;
  for (const TcacheFormat format : kTcacheFormats) {
    if (reader.chunkBytes(block) - format.chunkBytes(reader.layout().word) <= format.mostExtraBytes)
      return format;
  }
  return std::nullopt;
}

FoundCaches findTcaches(const FreeListReader& reader, const Target& target,
                        std::span<const Arena> arenas, std::span<const Address> candidates) {
  std::vector<ThreadCache> caches;
  std::set<Address> known;
  const std::optional<uint64_t> offset = findTlsOffset(reader, target, arenas);
  bool mayLackSome = !offset && !target.threads.empty() && target.threads.front().threadPointer();
  if (offset) {
    for (const Thread& thread : target.threads) {
      const Address block = reader.image().pointer(thread.threadPointer() + *offset);
      const std::optional<TcacheFormat> format = formatOf(reader, block);
      if (format && known.insert(block).second) caches.push_back({block, *format, thread.id()});
      mayLackSome = mayLackSome || (!format && reader.isUsed(block));
    }
    // After a fork, the other threads are gone but their TLS is not. Even an empty cache shows
    // there.
    for (const ThreadStack& stack : findThreadStacks(target, reader.image())) {
      const Address block = reader.image().pointer(stack.threadPointer + *offset);
      const std::optional<TcacheFormat> format = formatOf(reader, block);
      if (format && known.insert(block).second) caches.push_back({block, *format, std::nullopt});
    }
  }
  if (caches.empty() && reader.layout().isOldStyle()) return {};  // it predates the tcache

  for (const Address block : candidates) {
    const std::optional<TcacheFormat> format = formatOf(reader, block);
    if (!format || (!known.empty() && caches.front().format.headsOffset() != format->headsOffset()))
      continue;
    const ThreadCache orphan{block, *format, std::nullopt};
    if (CacheReader(reader, orphan).hasSoundHeads() && !known.contains(block))
      caches.push_back(orphan);
  }
  return {std::move(caches), mayLackSome};
}

void voteOnTcaches(const FreeListReader& reader, std::span<const ThreadCache> caches,
                   LinkVote& vote) {
  for (const ThreadCache& cache : caches) {
    for (unsigned bin = 0; bin < cache.format.bins; ++bin)
      vote.add(CacheReader(reader, cache).head(bin), 0);
  }
}

void readTcaches(FreeListReader& reader, std::span<const ThreadCache> caches, Links links) {
  for (const ThreadCache& cache : caches) {
    if (!cache.thread && !CacheReader(reader, cache).hasSoundLists(links)) continue;
    reader.hold(cache.block);
    for (unsigned bin = 0; bin < cache.format.bins; ++bin) readBin(reader, cache, bin, links);
  }
}

void checkTcacheKeys(FreeListReader& reader, std::span<const ThreadCache> caches, Links links,
                     const Target& target) {
  const uint64_t word = reader.layout().word;
  for (const ThreadCache& cache : caches) {
    if (!cache.format.hasKeys() || !isSettled(cache, target)) continue;
    const std::vector<Range> blocks = cachedBlocks(reader, cache, links);
    std::map<uint64_t, size_t> votes;
    for (const Range block : blocks) ++votes[reader.image().word(block.start + word)];
    // A program may well write one value into many blocks, but not one that looks like the key.
    const auto key = std::ranges::find_if(votes, [&](const auto& vote) {
      return 2 * vote.second > blocks.size() &&
             (vote.first == cache.block.value || looksRandom(vote.first, target));
    });
    if (key == votes.end()) continue;
    for (const Range block : blocks) {
      const Address place = block.start + word;
      if (reader.image().integer(place, reader.layout().word).value_or(key->first) == key->first) {
        reader.noteState(Range::sized(place, word));
      } else {
        reader.note(overwrittenFreeBlock(block, place));
      }
    }
  }
}

}  // namespace memwalk::glibc
