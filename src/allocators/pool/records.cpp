#include "allocators/pool/records.hpp"

#include <array>
#include <set>

#include "layout/pool.h"

namespace memwalk::pool {
namespace {

uint64_t wideAt(const Memory& memory, Address structure, size_t offset) {
  return memory.integer(structure + offset, sizeof(uint64_t)).value_or(0);
}

std::optional<PointerEncoding> decodeEncoding(Bytes bytes, unsigned targetWordBytes) {
  const uint64_t width = field(bytes, offsetof(MemwalkPoolEncoding, word_size), 4);
  const uint64_t shift = field(bytes, offsetof(MemwalkPoolEncoding, shift), 4);
  if ((width != 4 && width != 8) || shift >= 64) return std::nullopt;
  const uint64_t base = ~field(bytes, offsetof(MemwalkPoolEncoding, inverted_base), 8);
  return PointerEncoding{.base = {targetWordBytes == 4 ? base & UINT32_MAX : base},
                         .tagMask = field(bytes, offsetof(MemwalkPoolEncoding, tag_mask), 8),
                         .shift = static_cast<unsigned>(shift),
                         .wordBytes = static_cast<unsigned>(width)};
}

Record decodeRecord(Bytes bytes, unsigned wordBytes) {
  using Layout = MemwalkPoolRecord;
  return {
      .name = std::string(cString(slice(bytes, offsetof(Layout, name), MEMWALK_POOL_NAME_BYTES))),
      .collected = (field(bytes, offsetof(Layout, flags), 4) & MEMWALK_POOL_RECORD_COLLECTED) != 0,
      .redZone = field(bytes, offsetof(Layout, red_zone), 8),
      .misuses = field(bytes, offsetof(Layout, misuses), 8),
      .encoding = decodeEncoding(slice(bytes, offsetof(Layout, encoding)), wordBytes),
      .chunks = {field(bytes, offsetof(Layout, chunks), 8)},
      .ranges = {field(bytes, offsetof(Layout, ranges), 8)}};
}

}  // namespace

std::vector<Registry> findRegistries(const Target& target, const Memory& memory) {
  std::vector<Registry> registries;
  for (const Region& region : target.regions) {
    const Address start = region.range.start;
    if (region.isAnonymous() && region.writable &&
        wideAt(memory, start, offsetof(MemwalkPoolRegistry, magic)) == MEMWALK_POOL_MAGIC &&
        wideAt(memory, start, offsetof(MemwalkPoolMapping, self)) == start.value) {
      const auto version = memory.integer(start + offsetof(MemwalkPoolRegistry, version), 4);
      registries.push_back({start, version.value_or(0)});
    }
  }
  return registries;
}

RangeSet mappingsOf(const Registry& registry, const Target& target) {
  const Image& image = *target.image;
  std::vector<Range> mappings;
  for (Address at = registry.address; at && mappings.size() < target.regions.size();
       at = {wideAt(image, at, offsetof(MemwalkPoolMapping, next))}) {
    const Region* region = target.regionAt(at);
    if (region == nullptr || wideAt(image, at, offsetof(MemwalkPoolMapping, self)) != at.value)
      break;
    const uint64_t bytes = wideAt(image, at, offsetof(MemwalkPoolMapping, size));
    mappings.push_back(Range::sized(at, bytes).clippedTo(region->range));
  }
  return RangeSet(std::move(mappings));
}

std::vector<Record> readRecords(const Registry& registry, const Image& image,
                                const RangeSet& mappings, std::optional<Address>& damage) {
  std::vector<Record> records;
  std::set<Address> seen;
  std::array<std::byte, sizeof(MemwalkPoolRecord)> bytes{};
  for (Address at{wideAt(image, registry.address, offsetof(MemwalkPoolRegistry, pools))}; at;
       at = {field(bytes, offsetof(MemwalkPoolRecord, next), 8)}) {
    if (!mappings.contains(Range::sized(at, bytes.size())) || !image.read(at, bytes) ||
        !seen.insert(at).second) {
      damage = at;
      break;
    }
    records.push_back(decodeRecord(bytes, image.wordBytes()));
  }
  std::reverse(records.begin(), records.end());
  return records;
}

}  // namespace memwalk::pool
