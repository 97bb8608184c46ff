#include "graph/interior_pointers.hpp"

#include "base/saturating.hpp"
#include "graph/container_pointers.hpp"

namespace memwalk {
namespace {

// The bytes that the program may have asked for after a header: allocators round sizes up.
struct Payload {
  uint64_t least;
  uint64_t most;

  bool mayBe(uint64_t bytes) const { return least <= bytes && bytes <= most; }
};

// Set if `pointer` is just past the first `headerBytes` of its block.
std::optional<Payload> payloadAfter(uint64_t headerBytes, const Pointer& pointer,
                                    const AllocationStacks* stacks) {
  constexpr uint64_t kMostChunkRounding = 31;  // glibc splits off no remainder below 32 bytes
  constexpr uint64_t kClassesInADoubling = 4;
  const BlockMap& blocks = pointer.span->blocks;
  const Address start = pointer.address - headerBytes;
  if (!blocks.range().contains(start) || !blocks.isStart(start)) return std::nullopt;
  const Range block = blocks.blockAt(start);
  if (!block.contains(pointer.address)) return std::nullopt;
  if (const auto allocation = findAllocation(stacks, *pointer.span, start)) {
    const uint64_t exact = allocation->requested - std::min(allocation->requested, headerBytes);
    return Payload{exact, exact};
  }
  const uint64_t rounding = blocks.geometry().lastWordIsNextHeader
                                ? kMostChunkRounding
                                : std::max(kMostChunkRounding, block.size() / kClassesInADoubling);
  const uint64_t most = block.size() - headerBytes;
  return Payload{minus(most, rounding), most};
}

bool isAfterElementCount(const Pointer& pointer, const Image& image,
                         const AllocationStacks* stacks) {
  const std::optional<Payload> payload = payloadAfter(image.wordBytes(), pointer, stacks);
  const uint64_t count = payload ? image.word(pointer.address - image.wordBytes()) : 0;
  // new T[0] is the count alone, so it is in one of the smallest blocks.
  constexpr uint64_t kSmallestPayload = 16;
  if (payload && count == 0) return payload->least == 0 && payload->most <= kSmallestPayload;
  return count != 0 && count <= payload->most && payload->mayBe(payload->most / count * count);
}

bool isAfterLength(const Pointer& pointer, const Image& image, const AllocationStacks* stacks) {
  constexpr unsigned kLengthBytes = 8;
  const std::optional<Payload> payload = payloadAfter(kLengthBytes, pointer, stacks);
  if (!payload) return false;
  const uint64_t length = image.integer(pointer.address - kLengthBytes, kLengthBytes).value_or(0);
  return length != 0 && payload->mayBe(length);
}

// Its header is a length, a capacity and a count of references.
bool isSharedStringText(const Pointer& pointer, const Image& image,
                        const AllocationStacks* stacks) {
  const uint64_t headerBytes = uint64_t{3} * image.wordBytes();
  const std::optional<Payload> payload = payloadAfter(headerBytes, pointer, stacks);
  if (!payload) return false;
  const Address header = pointer.address - headerBytes;
  const uint64_t length = image.word(header);
  const uint64_t capacity = image.word(header + image.wordBytes());
  return capacity != 0 && length <= capacity && capacity < payload->most &&
         payload->mayBe(capacity + 1) && image.integer(pointer.address + length, 1) == 0U;
}

bool mayBeFunction(Address address, const Target& target) {
  const Region* region = target.regionAt(address);
  if (region == nullptr || !region->isFileBacked() || region->writable) return false;
  // gcore does not say which of the mappings that it leaves out are code.
  const Extent* extent = target.image->extentAt(address);
  return region->executable ||
         (target.source == Target::Source::Core && (extent == nullptr || extent->fromFile));
}

bool looksLikeVtable(Address table, const Target& target) {
  constexpr uint64_t kMostSlots = 20;
  constexpr int kLeastFunctions = 2;
  const Image& image = *target.image;
  const Region* home = table.isAligned(image.wordBytes()) ? target.regionAt(table) : nullptr;
  if (home == nullptr || !home->isFileBacked()) return false;
  int functions = 0;
  for (uint64_t slot = 0; slot < kMostSlots && functions < kLeastFunctions; ++slot) {
    const Address function = image.pointer(table + slot * image.wordBytes());
    if (!function) continue;
    if (!mayBeFunction(function, target)) return false;
    ++functions;
  }
  return functions == kLeastFunctions;
}

bool isLaterBaseClass(const Pointer& pointer, const Target& target) {
  const Image& image = *target.image;
  return pointer.address.isAligned(image.wordBytes()) &&
         looksLikeVtable(image.pointer(pointer.address), target) &&
         looksLikeVtable(image.pointer(pointer.span->blocks.blockAt(pointer.address).start),
                         target);
}

}  // namespace

bool isPastRequest(const Pointer& pointer, const AllocationStacks* stacks) {
  if (stacks == nullptr || pointer.holdsBlock() || !pointer.isInBlock()) return false;
  const Address start = pointer.span->blocks.blockAt(pointer.address).start;
  const auto allocation = findAllocation(stacks, *pointer.span, start);
  // The pointer to new T[0] is just past its count, which is all that was asked for.
  const bool mayBeEmptyArray = allocation && pointer.address - start == allocation->requested &&
                               allocation->requested <= sizeof(uint64_t);
  return allocation && pointer.address - start >= allocation->requested && !mayBeEmptyArray;
}

bool isUsualInteriorPointer(const Pointer& pointer, const Target& target,
                            const AllocationStacks* stacks) {
  // A collector has its own rule, and frees the block whatever we make of the pointer.
  if (pointer.span->traits.collected || !pointer.isInBlock()) return false;
  const Image& image = *target.image;
  return isAfterElementCount(pointer, image, stacks) || isAfterLength(pointer, image, stacks) ||
         isSharedStringText(pointer, image, stacks) || isLaterBaseClass(pointer, target) ||
         isContainersPointer(pointer, image);
}

}  // namespace memwalk
