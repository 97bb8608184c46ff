#include "allocators/mimalloc/metadata.hpp"

#include <set>

namespace memwalk::mimalloc {
namespace {

constexpr uint64_t kMapPartBytes = 8 * kKiB;

// A heap and then its ThreadRecord, which name each other. It may be kept for a thread to come.
bool isThreadData(const Image& image, Address page, const HeapLayout& layout) {
  const Address thread = page + layout.bytes;
  return image.pointer(page + HeapLayout::kThreadRecord) == thread &&
         image.pointer(thread + ThreadRecord::kFirstHeap) == page &&
         image.word(page + layout.pageQueues + Queue::kSize) == kWordBytes;
}

// A part of the bitmap of the segments that are in no arena.
bool isMapPart(const Image& image, Address page) {
  return image.pointer(page + Origin::kBase) == page &&
         image.word(page + Origin::kSize) == kMapPartBytes &&
         image.integer(page + Origin::kKind, Origin::kKindBytes) == Origin::kFromKernel;
}

void addHeapsOfThread(const Image& image, Address firstHeap, const HeapLayout& layout,
                      std::set<Address>& heaps) {
  const Address thread = image.pointer(firstHeap + HeapLayout::kThreadRecord);
  Address heap = image.pointer(thread + ThreadRecord::kHeapList);
  while (image.pointer(heap + HeapLayout::kThreadRecord) == thread && heaps.insert(heap).second) {
    heap = image.pointer(heap + layout.next);
  }
  heaps.insert(firstHeap);
}

}  // namespace

bool isHeap(const Image& image, Address heap, const HeapLayout& layout) {
  return image.word(heap + layout.pageQueues + kSignatureQueue * Queue::kBytes + Queue::kSize) ==
         kSignatureSize;
}

Metadata findMetadata(const Target& target, const State& state, const RangeSet& unclaimed) {
  const Image& image = *target.image;
  const HeapLayout& layout = *state.heapLayout;
  std::vector<Range> memory{Range::sized(state.mainHeap, layout.bytes)};
  std::set<Address> heaps;
  addHeapsOfThread(image, state.mainHeap, layout, heaps);
  for (const Range range : unclaimed) {
    for (Address page = range.start.alignedUp(target.pageBytes); range.contains(page);
         page += target.pageBytes) {
      if (isThreadData(image, page, layout)) {
        memory.push_back(Range::sized(page, layout.threadDataBytes));
        addHeapsOfThread(image, page, layout, heaps);
      } else if (isMapPart(image, page)) {
        memory.push_back(Range::sized(page, kMapPartBytes));
      }
    }
  }
  return {std::move(memory), {heaps.begin(), heaps.end()}};
}

}  // namespace memwalk::mimalloc
