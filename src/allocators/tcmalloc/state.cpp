#include "allocators/tcmalloc/state.hpp"

namespace memwalk::tcmalloc {
namespace {

constexpr uint64_t kFewestClasses = 64;

std::vector<std::byte> bytesAt(const Memory& memory, Address start, uint64_t size) {
  std::vector<std::byte> bytes(size);
  memory.read(start, bytes);
  return bytes;
}

// The links are not followed: a thread may be changing them.
bool isRingHead(Bytes bytes, uint64_t at) {
  const auto isSet = [&](unsigned offset) { return field(bytes, at + offset, kWordBytes) != 0; };
  return isSet(SpanRecord::kNext) && isSet(SpanRecord::kPrevious) &&
         !isSet(SpanRecord::kFirstPage) && !isSet(SpanRecord::kPages) &&
         !isSet(SpanRecord::kFreeList);
}

bool isCentralList(Bytes bytes, uint64_t at, uint64_t sizeClass) {
  return field(bytes, at + CentralList::kSizeClass, kWordBytes) == sizeClass &&
         isRingHead(bytes, at + CentralList::kFullSpans) &&
         isRingHead(bytes, at + CentralList::kOtherSpans);
}

// The array of central lists, if `probe` lies in it, short of the last.
std::optional<Range> centralListsAround(const Memory& memory, Address probe) {
  const auto near = bytesAt(memory, probe, CentralList::kBytes + CentralList::kBatches);
  for (uint64_t at = 0; at < CentralList::kBytes; at += kWordBytes) {
    const uint64_t sizeClass = field(near, at + CentralList::kSizeClass, kWordBytes);
    if (sizeClass >= kMostClasses || !isCentralList(near, at, sizeClass)) continue;
    const Address first = probe + at - sizeClass * CentralList::kBytes;
    const auto lists = bytesAt(memory, first, kMostClasses * CentralList::kBytes);
    uint64_t count = 0;
    while (isCentralList(lists, count * CentralList::kBytes, count)) ++count;
    if (count < kFewestClasses) break;
    return Range::sized(first, count * CentralList::kBytes);
  }
  return std::nullopt;
}

// The page heap, if `probe` lies among its rings of free spans, short of the last.
std::optional<Range> pageHeapAround(const Memory& memory, Address probe) {
  constexpr uint64_t kHead = SpanRecord::kBytes;
  constexpr uint64_t kReach = PageHeap::kRingsBytes + kHead;
  const auto near = bytesAt(memory, probe, 2 * kHead);
  for (uint64_t at = 0; at < kHead; at += kWordBytes) {
    if (!isRingHead(near, at)) continue;
    const Address from = probe + at - kReach;
    const auto around = bytesAt(memory, from, 2 * kReach);
    uint64_t start = kReach;
    uint64_t end = kReach;
    while (start != 0 && isRingHead(around, start - kHead)) start -= kHead;
    while (isRingHead(around, end)) end += kHead;
    if (end - start != PageHeap::kRingsBytes) break;
    return Range::sized(from + start - PageHeap::kRings, PageHeap::kBytes);
  }
  return std::nullopt;
}

// The array that is sought repeats a pattern over more than `stride` bytes, so most of `data` need
// not be read.
template <class Around>
std::optional<Range> probeFor(const Memory& memory, const RangeSet& data, uint64_t stride,
                              Around around) {
  for (const Range range : data) {
    for (uint64_t offset = 0; offset < range.size(); offset += stride) {
      const auto found = around(memory, (range.start + offset).alignedUp(kWordBytes));
      if (found) return found;
    }
  }
  return std::nullopt;
}

std::optional<SizeClasses> readSizeClasses(const Image& image, Address map, uint64_t count) {
  constexpr uint64_t kMostSpanBlocks = UINT16_MAX;
  constexpr uint64_t kMostSpanPages = 128;
  const auto bytes = bytesAt(image, map, SizeMap::kBytes);
  SizeClasses found{{map - SizeMap::kLookupBytesBefore, map + SizeMap::kBytes}, {SizeClass()}};
  for (uint64_t i = 1; i < count; ++i) {
    const SizeClass next{field(bytes, SizeMap::kBlockBytes + i * kCountBytes, kCountBytes),
                         field(bytes, SizeMap::kSpanPages + i * kWordBytes, kWordBytes),
                         field(bytes, SizeMap::kBatchBlocks + i * kCountBytes, kCountBytes)};
    if (next.blockBytes <= found.classes.back().blockBytes || next.blockBytes % kWordBytes != 0 ||
        next.spanPages > kMostSpanPages || next.spanBlocks() == 0 ||
        next.spanBlocks() > kMostSpanBlocks) {
      return std::nullopt;
    }
    found.classes.push_back(next);
  }
  if (found.classes.back().blockBytes != SizeMap::kLargestBlock) return std::nullopt;
  return found;
}

}  // namespace

std::optional<State> findState(const Memory& memory, const Module& module, RangeSet data) {
  constexpr uint64_t kCentralStride = (kFewestClasses - 1) * CentralList::kBytes;
  constexpr uint64_t kRingStride = PageHeap::kRingsBytes - SpanRecord::kBytes;
  const auto centralLists = probeFor(memory, data, kCentralStride, centralListsAround);
  if (!centralLists) return std::nullopt;
  const auto pageHeap =
      probeFor(memory, data - RangeSet({*centralLists}), kRingStride, pageHeapAround);
  if (!pageHeap || !module.data().contains(*pageHeap) ||
      !module.range().contains(memory.pointer(pageHeap->start + PageHeap::kLeafAllocator))) {
    return std::nullopt;
  }
  const bool isLibrary = module.name().starts_with(kLibraryPrefix);
  return State{module.range(), isLibrary, std::move(data), *centralLists, *pageHeap};
}

std::optional<SizeClasses> findSizeClasses(const Image& image, const State& state) {
  // The table of sizes begins 0, 8, 16, half-way through a word.
  constexpr uint64_t kFirstSizes = 8 | uint64_t{16} << 32;
  std::optional<SizeClasses> found;
  forEachVariable(image, state, [&](Address at, uint64_t word) {
    if (word != kFirstSizes || found) return;
    found = readSizeClasses(image, at - kCountBytes - SizeMap::kBlockBytes, state.classes());
  });
  return found;
}

}  // namespace memwalk::tcmalloc
