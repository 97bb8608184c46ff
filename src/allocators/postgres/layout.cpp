#include "allocators/postgres/layout.hpp"

#include <array>
#include <bit>

namespace memwalk::postgres {

std::optional<Layout> Layout::of(Address top, const Image& image) {
  constexpr uint64_t kLargestChunk = 8 * kKiB;
  for (const auto& [isPacked, isNarrow] : {std::pair(false, false), {true, false}, {true, true}}) {
    const Layout layout{image.integer(top, 4).value_or(0), isPacked, isNarrow};
    // The first block follows its context. A build with assertions has longer chunk headers.
    const Address block = top + layout.allocSetBytes();
    const Address chunk = block + kSetBlockBytes;
    const uint64_t second = image.word(chunk + 8);
    const bool hasRequestedSize = !isPacked && second != 0 && second <= kLargestChunk;
    if (image.pointer(block) == top && !hasRequestedSize &&
        layout.payloadBytes(Kind::AllocSet, block, chunk, kLargestChunk, image))
      return layout;
  }
  return std::nullopt;
}

std::optional<Kind> Layout::kindOf(Address context, const Image& image) const {
  constexpr std::array kBefore16 = {Kind::AllocSet, Kind::Slab, Kind::Generation};
  const uint64_t position = image.integer(context, 4).value_or(0) - allocSetTag;
  if (position >= (hasNarrowFields ? 4U : 3U)) return std::nullopt;
  return hasPackedHeaders ? static_cast<Kind>(position) : kBefore16.at(position);
}

uint64_t Layout::chunkHeaderBytes(Kind kind) const {
  if (kind == Kind::Bump) return 0;
  if (hasPackedHeaders) return 8;
  return kind == Kind::Generation ? 24 : 16;
}

std::optional<uint64_t> Layout::payloadBytes(Kind kind, Address block, Address chunk, uint64_t room,
                                             const Image& image) const {
  constexpr uint64_t kIdOfAllocSet = 3;
  constexpr uint64_t kValueMask = (1 << 30) - 1;
  constexpr unsigned kOffsetShift = 34;
  const bool isSet = kind == Kind::AllocSet;
  const uint64_t word = image.word(chunk);
  uint64_t bytes = word;
  if (hasPackedHeaders) {
    const unsigned idBits = hasNarrowFields ? 4 : 3;
    if (word % (1U << idBits) != kIdOfAllocSet + static_cast<uint64_t>(kind)) return std::nullopt;
    if ((word >> idBits & 1) != 0) return room;  // it has a block to itself
    const uint64_t value = word >> (idBits + 1) & kValueMask;
    if (roundDown(word >> kOffsetShift, 2) != chunk - block ||
        (isSet && value >= kSetFreeListCount))
      return std::nullopt;
    bytes = isSet ? uint64_t{8} << value : value;
  } else if (isSet ? !std::has_single_bit(bytes) && bytes != room
                   : image.pointer(chunk + 8) != block) {
    return std::nullopt;
  }
  return bytes <= room && bytes % 8 == 0 ? std::optional(bytes) : std::nullopt;
}

}  // namespace memwalk::postgres
