#include "allocators/glibc/bins.hpp"

#include "allocators/glibc/broken_list.hpp"
#include "allocators/glibc/damage.hpp"
#include "allocators/glibc/parallel_list_walk.hpp"
#include "base/cpu.hpp"
#include "base/error.hpp"

namespace memwalk::glibc {
namespace {

// A place in one list. A bin is a ring through `head`; a fastbin ends in null.
struct Cursor {
  const Arena* arena;
  List list;
  unsigned number;
  Address head;
  Address previous;  // these two are chunks
  Address chunk;
  FreeBin bin;
  bool isBroken = false;

  bool hasEnded() const { return isBroken || chunk == head; }
};

std::string describe(const FreeListReader& reader, const Cursor& cursor) {
  const std::string& arena = reader.zoneName(cursor.arena->zone);
  if (cursor.list == Unsorted) return "The unsorted bin of " + arena;
  const char* kind = cursor.list == Fast ? "Fast" : cursor.list == Small ? "Small" : "Large";
  return fmt::format("{} bin {} of {}", kind, cursor.number, arena);
}

Address fastbinHead(const FreeListReader& reader, const Arena& arena, unsigned number) {
  const Layout& layout = reader.layout();
  return reader.image().pointer(arena.state + layout.fastbins + uint64_t{number} * layout.word);
}

std::vector<Cursor> startCursors(const FreeListReader& reader, std::span<const Arena> arenas) {
  const Layout& layout = reader.layout();
  std::vector<Cursor> cursors;
  for (const Arena& arena : arenas) {
    for (unsigned number = 0; number < layout.fastbinCount; ++number) {
      cursors.push_back({&arena, Fast, number, {}, {}, fastbinHead(reader, arena, number)});
    }
    for (unsigned number = 1; number < kLastBin; ++number) {
      const Address head = arena.state + layout.binHead(number);
      const List list = number == 1 ? Unsorted : number < kFirstLargeBin ? Small : Large;
      cursors.push_back(
          {&arena, list, number, head, head, reader.image().pointer(head + layout.header())});
    }
  }
  return cursors;
}

// Whether a bin's link may have this value: it is a chunk, or the head of a bin.
bool isInArena(const FreeListReader& reader, const Arena& arena, Address chunk) {
  return reader.zoneOf(chunk + reader.layout().header()) == arena.zone ||
         Range::sized(arena.state, reader.layout().next()).contains(chunk);
}

[[gnu::noinline]] void reportBreak(FreeListReader& reader, Links links, const Cursor& cursor) {
  const Layout& layout = reader.layout();
  const Arena& arena = *cursor.arena;
  const Address block = cursor.chunk + layout.header();
  // The thread that holds the arena's lock is relinking this bin, unless it has crashed on a link
  // that leads nowhere. The headers tell which chunks are free all the same.
  if (cursor.list != Fast && arena.locked &&
      (!arena.hasCrashed ||
       (isInArena(reader, arena, cursor.chunk) &&
        isInArena(reader, arena, reader.image().pointer(block + layout.word)))))
    return;
  const Address from =
      cursor.previous == cursor.head ? Address() : cursor.previous + layout.header();
  reportBrokenList(reader, {cursor.list, describe(reader, cursor), from, block,
                            cursor.list == Fast ? layout.fastbinChunk(cursor.number) : 0, links});
}

// In a large bin, the first chunk of each size has two more links, to the sizes beside it. The
// other chunks have null for the first of them.
[[gnu::noinline]] void checkSizeLinks(FreeListReader& reader, const Arena& arena, Range block) {
  const Layout& layout = reader.layout();
  const Address links = block.start + layout.header();
  if (!reader.image().pointer(links) || !arena.wholeWalk || (arena.locked && !arena.hasCrashed))
    return;
  for (const Address link : {links, links + layout.word}) {
    if (!isInArena(reader, arena, reader.image().pointer(link)))
      return reader.note(overwrittenFreeBlock(block, link));
  }
}

// These two return the next chunk, or nothing if this one does not belong on the list.

std::optional<Address> stepFastbin(FreeListReader& reader, Links links, Cursor& cursor,
                                   Address block) {
  const uint64_t size = reader.layout().fastbinChunk(cursor.number);
  const std::optional<uint32_t> zone = reader.zoneOf(block);
  if (zone && *zone != cursor.arena->zone) return std::nullopt;
  const FreeListReader::Removal removal = reader.removeUsed(block, size);
  if (removal == FreeListReader::Removal::Refused) return std::nullopt;
  if (removal == FreeListReader::Removal::Removed)
    reader.count(block, size, cursor.arena->zone, Fast, cursor.bin);
  return links.follow(reader.image(), block);
}

std::optional<Address> stepBin(FreeListReader& reader, Cursor& cursor, Address block) {
  const Layout& layout = reader.layout();
  // Each chunk has one way back, so checking it also rules out a cycle.
  if (reader.image().pointer(block + layout.word) != cursor.previous) return std::nullopt;
  if (reader.zoneOf(block) == cursor.arena->zone) {
    const uint64_t size = reader.chunkBytes(block);
    if (size < layout.smallestChunk() || size > cursor.arena->freeByHeaders.bytes + layout.word ||
        reader.isUsed(block)) {
      return std::nullopt;
    }
    reader.count(block, size, cursor.arena->zone, cursor.list, cursor.bin);
    if (cursor.list == Large)
      checkSizeLinks(reader, *cursor.arena, Range::sized(block, layout.usable(size)));
  } else if (cursor.arena->wholeWalk) {
    return std::nullopt;
  }
  return reader.image().pointer(block);
}

// Every link is a cache miss, so all lists advance in turn and their misses overlap.
MEMWALK_HOT void followAll(FreeListReader& reader, Links links, std::vector<Cursor>& cursors,
                           uint64_t mostSteps) {
  const uint64_t header = reader.layout().header();
  std::vector<Cursor*> active;
  for (Cursor& cursor : cursors) {
    if (!cursor.hasEnded()) active.push_back(&cursor);
  }
  for (; !active.empty() && mostSteps != 0; --mostSteps) {
    std::erase_if(active, [&](Cursor* cursor) {
      const Address block = cursor->chunk + header;
      const std::optional<Address> next = cursor->list == Fast
                                              ? stepFastbin(reader, links, *cursor, block)
                                              : stepBin(reader, *cursor, block);
      if (!next) [[unlikely]] {
        cursor->isBroken = true;
        reportBreak(reader, links, *cursor);
        return true;
      }
      cursor->previous = std::exchange(cursor->chunk, *next);
      reader.prefetch(*next + header);
      return *next == cursor->head;
    });
  }
}

void skipAlongFastbins(FreeListReader& reader, Links links, std::vector<Cursor>& cursors) {
  const Layout& layout = reader.layout();
  std::vector<Cursor*> unfinished;
  std::vector<ListSegment> segments;
  for (Cursor& cursor : cursors) {
    if (cursor.list != Fast || cursor.hasEnded()) continue;
    unfinished.push_back(&cursor);
    segments.push_back({cursor.arena->zone, layout.usable(layout.fastbinChunk(cursor.number)),
                        cursor.chunk + layout.header()});
  }
  if (segments.empty()) return;
  walkListsInParallel(reader, links, segments);
  for (size_t i = 0; i < segments.size(); ++i) {
    if (segments[i].blocks == 0) continue;
    unfinished[i]->previous = segments[i].last - layout.header();
    unfinished[i]->chunk = segments[i].next - layout.header();
    unfinished[i]->bin.add(segments[i].usable, segments[i].blocks);
  }
}

}  // namespace

void voteOnFastbins(const FreeListReader& reader, std::span<const Arena> arenas, LinkVote& vote) {
  const uint64_t header = reader.layout().header();
  for (const Arena& arena : arenas) {
    for (unsigned number = 0; number < reader.layout().fastbinCount; ++number) {
      vote.add(fastbinHead(reader, arena, number) + header, header);
    }
  }
}

void readBins(FreeListReader& reader, std::span<const Arena> arenas, Links links) {
  std::vector<Cursor> cursors = startCursors(reader, arenas);
  if (!reader.listsFreeBlocks()) {
    constexpr uint64_t kLongList = 4096;
    followAll(reader, links, cursors, kLongList);
    skipAlongFastbins(reader, links, cursors);
  }
  followAll(reader, links, cursors, UINT64_MAX);
  for (const Cursor& cursor : cursors) reader.addBin(cursor.arena->zone, cursor.list, cursor.bin);
}

}  // namespace memwalk::glibc
