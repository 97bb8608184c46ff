#include "languages/go/evidence.hpp"

namespace memwalk::go {

// An object that leaves no room for a header in the largest slot has a span to itself.
bool Evidence::isLarge(const Block& block) const {
  if (block.bytes != kLargestSmall) return block.bytes > kLargestSmall;
  const PageSpan* span = containing(state_.spans, block.range.start);
  return span != nullptr && span->isLarge;
}

Shape* Evidence::recordedType(const Block& block) const {
  if (hasHeader(block)) return shapes_.at(image_.pointer(block.range.start));
  if (block.traits.pointerFree || !isLarge(block)) return nullptr;
  const PageSpan* span = containing(state_.spans, block.range.start);
  return span != nullptr ? shapes_.at(span->largeType) : nullptr;
}

// It has the interface, the type, and a copy of the type's hash.
Shape* Evidence::typeOfMethodTable(Address table) const {
  const Shape* interface = shapes_.at(image_.pointer(table));
  if (interface == nullptr || interface->type.kind() != Kind::Interface) return nullptr;
  Shape* shape = shapes_.at(image_.pointer(table + kWord));
  const auto hash = static_cast<uint32_t>(image_.word(table + 2 * kWord));
  return shape != nullptr && shape->type.hash() == hash ? shape : nullptr;
}

Shape* Evidence::bucketAt(Address buckets) const {
  const std::optional<Block> block = index_.find(buckets);
  Shape* shape = block && dataOf(*block).start == buckets ? recordedType(*block) : nullptr;
  return shape != nullptr && shape->isBucket ? shape : nullptr;
}

Shape* Evidence::bucketOfMap(const Block& header) const {
  if (header.bytes != kMapHeaderBytes || header.traits.pointerFree || !state_.hasHeaders)
    return nullptr;
  const Address start = header.range.start;
  const Address storage = image_.pointer(start + kMapStorage);
  if (!storage || image_.word(start) > UINT32_MAX) return nullptr;
  if (Shape* bucket = bucketAt(storage)) return bucket;
  if (!std::has_single_bit(image_.word(start + kMapDirectoryLength))) return nullptr;
  Shape* group = bucketAt(image_.pointer(image_.pointer(storage) + kTableGroups));
  return group != nullptr && group->isSwissGroup() ? group : nullptr;
}

// Each control byte is 0x80 for an empty slot, and less for a full one. The header counts those.
std::optional<Block> Evidence::groupOfSmallMap(const Block& header) const {
  const Address start = header.range.start;
  if (header.bytes != kMapHeaderBytes || header.traits.pointerFree ||
      image_.word(start + kWord) >> 32 == 0 || image_.word(start + kMapDirectoryLength) != 0)
    return std::nullopt;
  const Address storage = image_.pointer(start + kMapStorage);
  const std::optional<Block> group = index_.find(storage);
  if (!group || group->range.start != storage || group->bytes > kLargestWithoutHeader)
    return std::nullopt;
  uint64_t full = 0;
  for (unsigned shift = 0; shift < 64; shift += 8) {
    const uint64_t control = image_.word(storage) >> shift & 0xff;
    if (control > 0x80) return std::nullopt;
    full += control < 0x80 ? 1 : 0;
  }
  return full == image_.word(start) && image_.word(storage) >> 48 != 0 ? group : std::nullopt;
}

// Its length, its capacity, its buffer and an element's size, and then perhaps a timer, and the
// type.
Shape* Evidence::elementOfChannel(const Block& header) const {
  constexpr uint64_t kSmallestHeader = 96;
  const Address start = header.range.start;
  if (header.bytes < kSmallestHeader || image_.word(start) > image_.word(start + kWord) ||
      !image_.pointer(start + kChannelBuffer))
    return nullptr;
  for (const uint64_t offset : {32, 40}) {
    Shape* element = shapes_.at(image_.pointer(start + offset));
    if (element != nullptr && element->size == (image_.word(start + 24) & 0xffff)) return element;
  }
  return nullptr;
}

}  // namespace memwalk::go
