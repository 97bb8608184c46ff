#include "allocators/pymalloc/arena_table.hpp"

#include "allocators/pymalloc/pool.hpp"
#include "base/page_size.hpp"

namespace memwalk::pymalloc {
namespace {

bool isNamedByAPool(const Image& image, const Arena& arena) {
  for (Address at = arena.carved.start; at < arena.carved.end; at += arena.geometry.poolBytes) {
    const std::optional<Pool> pool = readPool(image, at, arena.geometry);
    if (pool && pool->arenaIndex == arena.index) return true;
  }
  return false;
}

std::optional<Arena> readArena(const Image& image, Bytes record, uint64_t index) {
  const Address start{field(record, ArenaRecord::kAddress, kWordBytes)};
  if (!start.isAligned(kSmallestPageBytes)) return std::nullopt;
  for (const Geometry& geometry : kGeometries) {
    const Arena arena{
        .range = Range::sized(start, geometry.arenaBytes),
        .carved = {start.alignedUp(geometry.poolBytes),
                   {field(record, ArenaRecord::kCarvedEnd, kWordBytes)}},
        .geometry = geometry,
        .index = static_cast<uint32_t>(index),
        .freePools = static_cast<uint32_t>(field(record, ArenaRecord::kFreePools, kCountBytes))};
    const uint64_t pools = (arena.range.end - arena.carved.start) / geometry.poolBytes;
    if (field(record, ArenaRecord::kPools, kCountBytes) == pools &&
        arena.range.contains(arena.carved) && arena.carved.end.isAligned(geometry.poolBytes) &&
        isNamedByAPool(image, arena)) {
      return arena;
    }
  }
  return std::nullopt;
}

// Vacant records are on a list of their own, so all but one link to another record.
bool isLinkToRecord(Address link, Address table) {
  constexpr uint64_t kMostRecords = 16 * kMiB;
  return (link - table) % ArenaRecord::kBytes == 0 &&
         (link - table) / ArenaRecord::kBytes < kMostRecords;
}

// Adds the records from `first` up to `end`, unless over a quarter of them look like neither an
// arena nor a vacant record.
bool addRecords(const Image& image, uint64_t first, uint64_t end, ArenaTable& table) {
  std::vector<Arena> arenas;
  std::vector<Address> bad;
  uint64_t doubtful = 0;
  for (uint64_t index = first; index < end; ++index) {
    const Address at = table.start + index * ArenaRecord::kBytes;
    std::array<std::byte, ArenaRecord::kBytes> record{};
    const bool known = image.read(at, record);
    const Address link{field(record, ArenaRecord::kNextRecord, kWordBytes)};
    const bool vacant = known && field(record, ArenaRecord::kAddress, kWordBytes) == 0;
    if (vacant && isLinkToRecord(link, table.start)) continue;
    if (const auto arena = vacant ? std::nullopt : readArena(image, record, index)) {
      arenas.push_back(*arena);
      continue;
    }
    if (++doubtful > (end - first) / 4) return false;
    if (!vacant || link) bad.push_back(at);
  }
  table.arenas.insert(table.arenas.end(), arenas.begin(), arenas.end());
  table.badRecords.insert(table.badRecords.end(), bad.begin(), bad.end());
  return true;
}

void dropOverlaps(ArenaTable& table) {
  sortByAddress(table.arenas);
  Address end;
  std::erase_if(table.arenas, [&](const Arena& arena) {
    if (arena.range.start < end) {
      table.badRecords.push_back(table.start + uint64_t{arena.index} * ArenaRecord::kBytes);
      return true;
    }
    end = arena.range.end;
    return false;
  });
}

}  // namespace

// Before 3.12 nothing says where the table's length is kept, so the table is extended a doubling at
// a time, for as long as the new records make sense.
std::optional<ArenaTable> readArenaTable(const Image& image, Address start) {
  ArenaTable table{.start = start};
  uint64_t first = 0;
  for (uint64_t end = kFirstTableRecords; addRecords(image, first, end, table); end *= 2) {
    first = end;
  }
  if (table.arenas.empty()) return std::nullopt;
  dropOverlaps(table);
  return table;
}

}  // namespace memwalk::pymalloc
