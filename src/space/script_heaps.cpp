#include "space/script_heaps.hpp"

#include <array>

namespace memwalk {
namespace {

template <class Visit>
void forEachAlignedAddress(const Image& image, uint64_t alignment, Visit visit) {
  for (const Range written : image.written()) {
    for (Address at = written.start.alignedUp(alignment); written.contains(at); at += alignment)
      visit(at);
  }
}

// The start of a runtime's record, whose members change places from release to release.
class RecordWords {
 public:
  RecordWords(const Image& image, Address record) {
    if (image.extentAt(record) == nullptr) return;
    for (size_t i = 0; i < words_.size(); ++i)
      words_[i] = image.word(record + i * image.wordBytes());
  }

  uint64_t operator[](size_t position) const { return words_[position]; }
  bool pointsInto(Range range) const {
    return std::ranges::any_of(words_,
                               [&](uint64_t word) { return range.contains(Address{word}); });
  }

 private:
  std::array<uint64_t, 20> words_{};
};

// A page's record has its size, and the bounds of its objects.
std::optional<uint64_t> sizeOfV8Page(const Target& target, Address page, Address record) {
  constexpr uint64_t kLargestHeader = 32 * kKiB;
  constexpr std::array kSizeWords = {0, 2, 6};  // in V8 11.3, 12.4, and from 13.6
  const RecordWords words(*target.image, record);
  if (!words.pointsInto(Range::sized(page + 1, kLargestHeader))) return std::nullopt;
  for (const size_t position : kSizeWords) {
    const uint64_t size = words[position];
    if (size != 0 && size % target.pageBytes == 0 && size <= 64 * kGiB &&
        words.pointsInto({page + size - 2 * target.pageBytes, page + size + 1}))
      return size;
  }
  return std::nullopt;
}

constexpr uint64_t kPhpChunkBytes = 2 * kMiB;

// In the heap's record, the list of huge blocks comes just before the pointer to the first chunk.
void addPhpHugeBlocks(const Image& image, Address heap, std::vector<Range>& found) {
  constexpr uint64_t kMostWords = 64;
  constexpr uint64_t kMostBlocks = 1 << 20;
  const uint64_t word = image.wordBytes();
  Address node;
  for (uint64_t i = 1; i < kMostWords; ++i) {
    if (image.pointer(heap + i * word) != heap.alignedDown(kPhpChunkBytes)) continue;
    node = image.pointer(heap + (i - 1) * word);
    break;
  }
  for (uint64_t i = 0; node && i < kMostBlocks; ++i, node = image.pointer(node + 2 * word)) {
    const Range block = Range::sized(image.pointer(node), image.word(node + word));
    if (!block.start.isAligned(kPhpChunkBytes) || !image.knows(block)) return;
    found.push_back(block);
  }
}

// A page begins with a pointer to its record. That has the size and the number of its slots, and
// points back at the first one.
std::optional<uint64_t> sizeOfRubyPage(const Image& image, Address page) {
  constexpr uint64_t kLargestSlot = 4 * kKiB;
  const RecordWords words(image, image.pointer(page));
  const uint64_t slotBytes = words[0] & 0xffff;
  const uint64_t inSlots = slotBytes * (words[0] >> 16 & 0xffff);
  if (slotBytes % 4 != 0 || slotBytes > kLargestSlot ||
      !words.pointsInto(Range::sized(page + 1, slotBytes + image.wordBytes())))
    return std::nullopt;
  for (const uint64_t size : {16 * kKiB, 64 * kKiB}) {  // in Ruby 3.1, and from 3.2
    if (page.isAligned(size) && inSlots < size && inSlots + 3 * slotBytes > size) return size;
  }
  return std::nullopt;
}

}  // namespace

RangeSet findV8Pages(const Target& target) {
  const Image& image = *target.image;
  std::vector<Range> pages;
  forEachAlignedAddress(image, 256 * kKiB, [&](Address page) {
    // In later releases the record is elsewhere, and the page's second word points at it.
    std::optional<uint64_t> size = sizeOfV8Page(target, page, page);
    if (!size) size = sizeOfV8Page(target, page, image.pointer(page + image.wordBytes()));
    if (size) pages.push_back(Range::sized(page, *size));
  });
  return RangeSet(std::move(pages));
}

// Each chunk begins with a pointer to its heap's record, which is in the first chunk's header.
RangeSet findPhpChunks(const Image& image) {
  constexpr uint64_t kLargestHeader = 128;
  std::vector<Range> found;
  forEachAlignedAddress(image, kPhpChunkBytes, [&](Address chunk) {
    const Address heap = image.pointer(chunk);
    const Address first = heap.alignedDown(kPhpChunkBytes);
    if (heap == first || heap - first > kLargestHeader || image.pointer(first) != heap) return;
    found.push_back(Range::sized(chunk, kPhpChunkBytes));
    if (chunk == first) addPhpHugeBlocks(image, heap, found);
  });
  return RangeSet(std::move(found));
}

RangeSet findRubyPages(const Image& image) {
  std::vector<Range> pages;
  forEachAlignedAddress(image, 16 * kKiB, [&](Address page) {
    if (const auto size = sizeOfRubyPage(image, page)) pages.push_back(Range::sized(page, *size));
  });
  return RangeSet(std::move(pages));
}

}  // namespace memwalk
