#include "allocators/mimalloc/v3/page_map.hpp"

#include <bit>
#include <set>

#include "heap/variables.hpp"

namespace memwalk::mimalloc::v3 {
namespace {

std::optional<PageMap> pageMapAt(const Image& image, Address start, uint64_t pageBytes) {
  const bool hasHeader = image.pointer(start + PageMapLayout::kSelf) == start;
  const Address root = start + (hasHeader ? PageMapLayout::kHeaderBytes : 0);
  const Address firstLeaf = image.pointer(root);
  if (hasHeader && firstLeaf - start != image.word(start + PageMapLayout::kRootBytes))
    return std::nullopt;
  const uint64_t rootBytes = firstLeaf - start - (hasHeader ? pageBytes : 0);
  if (!std::has_single_bit(rootBytes) || rootBytes < PageMapLayout::kLeastRootBytes ||
      rootBytes > PageMapLayout::kMostRootBytes) {
    return std::nullopt;
  }
  // mimalloc rounds up what it asks of the kernel.
  const uint64_t unit = rootBytes >= 2 * kMiB ? 256 * kKiB : pageBytes;
  return PageMap{Range::sized(root, rootBytes),
                 Range::sized(start, roundUp(firstLeaf + pageBytes - start, unit))};
}

// A program may have a buffer that begins with its own end. mimalloc also keeps the MemoryId of its
// map, in the header or else in a variable.
bool isDescribedIn(const Image& image, const RangeSet& variables, const PageMap& map) {
  if (map.root.start != map.memory.start) return true;
  bool found = false;
  forEachPointer(image, variables, [&](Address at, Address value) {
    found = found || (value == map.memory.start &&
                      image.integer(at + MemoryId::kKind.offset, MemoryId::kKind.bytes) ==
                          kRecordLayouts.front().fromKernel);
  });
  return found;
}

void addLeaf(const Image& image, Range leaf, Address covered, std::vector<MapEntry>& entries) {
  forEachPointer(image, RangeSet({leaf}), [&](Address at, Address record) {
    const Range slice =
        Range::sized(covered + (at - leaf.start) / kWordBytes * kSliceBytes, kSliceBytes);
    if (!slice.start) return;  // some releases have an empty page there, for free(NULL)
    if (!entries.empty() && entries.back().record == record &&
        entries.back().slices.end == slice.start) {
      entries.back().slices.end = slice.end;
    } else {
      entries.push_back({slice, record});
    }
  });
}

}  // namespace

std::optional<PageMap> findPageMap(const Target& target, const Module& module) {
  const Image& image = *target.image;
  constexpr unsigned kMostTries = 8;
  const RangeSet variables = searchedVariables(module);
  std::optional<PageMap> found;
  unsigned tries = 0;
  forEachPointer(image, variables, [&](Address /*at*/, Address value) {
    if (!value.isAligned(target.pageBytes) || found || tries == kMostTries ||
        image.extentAt(value) == nullptr) {
      return;
    }
    const std::optional<PageMap> map = pageMapAt(image, value, target.pageBytes);
    if (!map) return;
    ++tries;
    if (isDescribedIn(image, variables, *map)) found = map;
  });
  return found;
}

MapContents readPageMap(const Image& image, const PageMap& map) {
  MapContents contents;
  std::set<Address> seen;
  forEachPointer(image, RangeSet({map.root}), [&](Address slot, Address start) {
    Range leaf = Range::sized(start, PageMapLayout::kLeafBytes);
    if (slot == map.root.start) {
      leaf = leaf.clippedTo(map.memory);
    } else if (const auto next = seen.lower_bound(start - PageMapLayout::kLeafBytes + 1);
               !start.isAligned(kSmallestPageBytes) || leaf.overlaps(map.memory) ||
               (next != seen.end() && *next < leaf.end) || !image.knows(leaf)) {
      contents.badLeaves.push_back(slot);
      return;
    }
    seen.insert(start);
    contents.leaves.push_back(leaf);
    const Address covered{(slot - map.root.start) / kWordBytes * PageMapLayout::kLeafReach};
    addLeaf(image, leaf, covered, contents.entries);
  });
  return contents;
}

}  // namespace memwalk::mimalloc::v3
