#include "questions/snapshot/kept_pointers.hpp"

#include <map>
#include <set>

namespace memwalk {
namespace {

bool leadsToBlock(Address address, const BlockIndex& index) {
  if (!index.bounds().contains(address)) return false;
  for (uint32_t depth = 0; depth < index.table().depths(); ++depth) {
    const Span* span = index.table().find(address, depth);
    if (span != nullptr && span->blocks.isCovered(address)) return true;
  }
  return false;
}

// Whether it points outside the heap: to a vtable, which names a block's type, or to a thread.
// Below 4 GiB a few letters of text could pass for such an address, so there it must be aligned
// too.
bool isOtherAddress(Address address, const Image& image) {
  return (address.value >= 4 * kGiB || address.isAligned(image.wordBytes())) &&
         image.extentAt(address) != nullptr;
}

// A pool's pointers may be unaligned, tagged or compressed.
void keepPoolPointers(const Image& image, const Heap& heap, RedactedCopy& copy) {
  const auto keepEncoded = [&](Range range, const PointerEncoding& encoding) {
    copy.keepWords(range, encoding.wordBytes, [&](Address /*at*/, uint64_t word) {
      return (word & ~encoding.tagMask) != 0 && leadsToBlock(encoding.decode(word), heap.index);
    });
  };
  const PointerEncoding plain{.wordBytes = image.wordBytes()};
  forEachBlockIn(copy.hidden(), heap, [&](const Span& span, Range block) {
    if (!block.start.isAligned(image.wordBytes())) keepEncoded(block, plain);
    if (!span.encoding) return;
    keepEncoded(block, *span.encoding);
    if (!block.start.isAligned(image.wordBytes()))
      keepEncoded({block.start.alignedUp(image.wordBytes()), block.end}, *span.encoding);
  });
  std::set<uint64_t> tags;  // which count everywhere
  for (const Span& span : heap.index.spans()) {
    if (span.encoding && !span.encoding->base && span.encoding->shift == 0 &&
        span.encoding->wordBytes == plain.wordBytes)
      tags.insert(span.encoding->tagMask);
  }
  for (const uint64_t tag : tags)
    keepEncoded(kAllAddresses, {.tagMask = tag, .wordBytes = plain.wordBytes});
}

// A pointer just past a count or a length holds its block, as with `new T[n]`. Without that number
// the block would be possibly lost. It is kept only where there is such a pointer.
void keepLengthPrefixes(const Image& image, const Heap& heap, RedactedCopy& copy) {
  const unsigned word = image.wordBytes();
  std::map<Address, Range> blockByPayload;
  forEachBlockIn(copy.hidden(), heap, [&](const Span& /*span*/, Range block) {
    if (image.word(block.start) > block.size()) return;
    for (const unsigned prefix : {word, 8U, 3 * word}) {
      if (prefix < block.size() && (image.word(block.start) | image.word(block.start + word)) != 0)
        blockByPayload[block.start + prefix] = block;
    }
  });
  if (blockByPayload.empty()) return;
  const Range bounds{blockByPayload.begin()->first, blockByPayload.rbegin()->first + 1};
  for (const Extent& extent : image.extentsIn(kAllAddresses)) {
    if (extent.fromFile) continue;
    forEachWord(extent.bytes(extent.range), word, [&](size_t /*offset*/, uint64_t value) {
      if (!bounds.contains(Address{value})) return;
      const auto found = blockByPayload.find({value});
      if (found == blockByPayload.end()) return;
      const Range block = found->second;
      copy.keepWords({block.start, {value}}, word,
                     [&](Address /*at*/, uint64_t number) { return number <= block.size(); });
    });
  }
}

}  // namespace

void keepPointers(const Image& image, const Heap& heap, RedactedCopy& copy) {
  copy.keepWords(kAllAddresses, image.wordBytes(), [&](Address /*at*/, uint64_t word) {
    return leadsToBlock({word}, heap.index) || isOtherAddress({word}, image);
  });
  keepPoolPointers(image, heap, copy);
  keepLengthPrefixes(image, heap, copy);
}

void forEachBlockIn(const RangeSet& ranges, const Heap& heap,
                    const std::function<void(const Span&, Range)>& visit) {
  for (const Span& span : heap.index.spans()) {
    if (!ranges.overlaps(span.blocks.range())) continue;
    span.blocks.forEachBlock([&](Range block) {
      if (ranges.overlaps(block)) visit(span, block);
    });
  }
}

}  // namespace memwalk
