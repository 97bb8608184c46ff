#include "graph/container_pointers.hpp"

#include <array>
#include <bit>

#include "base/page_size.hpp"

namespace memwalk {
namespace {

constexpr std::byte kEmptyBucket{0xff};

// A full bucket has seven bits of its hash.
bool isControlByte(std::byte each) {
  constexpr std::byte kDeleted{0x80};
  return each == kEmptyBucket || each <= kDeleted;
}

// hashbrown's table is the buckets, a control byte for each, and then a copy of the first group of
// control bytes. A table smaller than a group has empty bytes before that copy.
bool isControlBytes(Address control, uint64_t buckets, uint64_t groupBytes, const Image& image) {
  std::array<std::byte, 16> first{};
  std::array<std::byte, 16> copy{};
  const uint64_t copied = std::min(buckets, groupBytes);
  image.read(control, std::span(first).first(groupBytes));
  image.read(control + std::max(buckets, groupBytes), std::span(copy).first(copied));
  return std::ranges::all_of(first, isControlByte) && first != decltype(first){} &&
         std::equal(first.begin(), first.begin() + copied, copy.begin()) &&
         std::all_of(first.begin() + copied, first.begin() + groupBytes,
                     [&](std::byte each) { return each == kEmptyBucket; });
}

bool isHashbrownTable(Address pointer, Range block, const Image& image) {
  constexpr uint64_t kFewestBuckets = 4;
  const uint64_t before = pointer - block.start;
  const uint64_t after = block.end - pointer;
  for (const uint64_t groupBytes : {16, 8}) {  // with SSE2, and without
    if (before % groupBytes != 0 || after < groupBytes + kFewestBuckets) continue;
    // The allocator's rounding hides the count, so each is tried.
    for (uint64_t buckets = std::bit_floor(std::min(before, after - groupBytes));
         buckets >= kFewestBuckets; buckets /= 2) {
      if (before % buckets == 0 && isControlBytes(pointer, buckets, groupBytes, image)) return true;
    }
  }
  return false;
}

// Its header is a length, a capacity and a byte with their width, or just a byte with the length.
bool isRedisString(Address pointer, Range block, const Image& image) {
  constexpr unsigned kTypeBits = 3;
  constexpr uint64_t kLargestHeader = 17;
  const uint64_t headerBytes = pointer - block.start;
  if (headerBytes > kLargestHeader || headerBytes % 2 == 0) return false;
  const uint64_t flags = image.integer(pointer - 1, 1).value_or(0);
  const uint64_t type = flags % (1 << kTypeBits);
  const unsigned width = type == 0 ? 0 : 1U << (type - 1);
  if (headerBytes != 2 * width + 1) return false;
  const auto number = [&](uint64_t position) {
    return image.integer(block.start + position * width, width).value_or(0);
  };
  const uint64_t length = type == 0 ? flags >> kTypeBits : number(0);
  const uint64_t capacity = type == 0 ? length : number(1);
  const uint64_t room = block.end - pointer;
  constexpr uint64_t kMostRounding = 32;
  // One byte is little evidence, so then the text must agree with it.
  const bool isText =
      type != 0 || cString(image.view(Range::sized(pointer, room))).size() == length;
  return capacity != 0 && length <= capacity && capacity < room && isText &&
         room - capacity <= std::max(kMostRounding, room / 4) &&
         image.integer(pointer + length, 1) == 0U;
}

// Its header has the address of its own end, and objects are carved from the rest.
bool isArena(Range block, const Image& image) {
  constexpr uint64_t kSmallestArena = 256;
  constexpr uint64_t kHeaderWords = 6;
  if (block.size() < kSmallestArena) return false;
  const uint64_t rounding = block.size() < 64 * kKiB ? 32 : kSmallestPageBytes;
  for (uint64_t i = 0; i < kHeaderWords; ++i) {
    if (block.end - image.pointer(block.start + i * image.wordBytes()) < rounding) return true;
  }
  return false;
}

constexpr uint64_t kTallocHeaderBytes = 96;

// talloc's header has a magic number, and links to relatives that have the same and link back. It
// starts its block, unless its flags say that it is a pool or in one.
bool isTallocHeader(Address header, Range block, const Image& image) {
  constexpr uint64_t kPoolFlags = 4 | 8;
  const Address payload = header + kTallocHeaderBytes;
  if (image.wordBytes() != 8 || !header.isAligned(16) || !block.contains(header) ||
      block.end < payload || (header == block.start) != ((image.word(header) & kPoolFlags) == 0))
    return false;
  const auto magicOf = [&](Address chunk) { return (image.word(chunk) & UINT32_MAX) >> 4; };
  const auto linksBack = [&](uint64_t link, uint64_t back) {
    const Address other = image.pointer(header + link);
    return image.pointer(other + back) == header && magicOf(other) == magicOf(header);
  };
  // Linked C++ objects of one class could pass, with their vtable for a magic number.
  return magicOf(header) != 0 && image.word(header + 64) <= block.end - payload &&
         (linksBack(32, 24) || linksBack(24, 32) || linksBack(16, 8)) &&
         !image.knows(Range::sized(image.pointer(header), 1));
}

// HotSpot keeps its handles in records that it aligns by hand. Each has 64 of them, their bitmap
// and its owner, and then the address that malloc gave.
bool isBlockOfJvmHandles(Address pointer, Range block, const Image& image) {
  constexpr uint64_t kAlignment = 64;
  const Address place = pointer + uint64_t{66} * image.wordBytes();
  if (!pointer.isAligned(kAlignment) || pointer - block.start > kAlignment ||
      !block.contains(place))
    return false;
  return Range{block.start, pointer + 1}.contains(image.pointer(place));
}

// Finding the ends of a huge block is slow, and millions of pointers may point into one.
bool isDeepInHugeBlock(const Pointer& pointer) {
  constexpr uint64_t kFar = 256 * kKiB;
  const BlockMap& blocks = pointer.span->blocks;
  const auto isInSameBlock = [&](Address at) {
    return blocks.range().contains(at) && blocks.isCovered(at) &&
           blocks.numberAt(at) == pointer.block;
  };
  return isInSameBlock(pointer.address - kFar) ||
         (isInSameBlock(pointer.address + kFar) && isInSameBlock(pointer.address - 32));
}

// No table is more than seven eighths full.
bool mayBeLargeTable(Address control, const Image& image) {
  const Bytes bytes = image.view(Range::sized(control, 256));
  return std::ranges::all_of(bytes, isControlByte) && std::ranges::count(bytes, kEmptyBucket) != 0;
}

}  // namespace

bool isContainersPointer(const Pointer& pointer, const Image& image) {
  if (isDeepInHugeBlock(pointer) && !mayBeLargeTable(pointer.address, image)) return false;
  const Range block = pointer.span->blocks.blockAt(pointer.address);
  return isRedisString(pointer.address, block, image) || isArena(block, image) ||
         isHashbrownTable(pointer.address, block, image) ||
         isTallocHeader(pointer.address - kTallocHeaderBytes, block, image) ||
         isTallocHeader(pointer.address, block, image) ||
         isBlockOfJvmHandles(pointer.address, block, image);
}

}  // namespace memwalk
