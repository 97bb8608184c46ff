#pragma once

#include <span>
#include <vector>

#include "graph/pointer_decoder.hpp"
#include "graph/word_filter.hpp"
#include "heap/block_index.hpp"
#include "target/image.hpp"

namespace memwalk {

// A word that points at a used block, or into the slack after one.
struct Pointer {
  Address address;
  const Span* span;
  BlockNumber block;

  // A block may have no bytes at all.
  bool isInBlock() const {
    return span->blocks.isStart(address) || span->blocks.bytesLeft(address) > 0;
  }
  // As the program would refer to the block, and not by chance.
  bool holdsBlock() const {
    return span->blocks.isStart(address) || (span->traits.interiorPointers && isInBlock()) ||
           (!span->lent.empty() && span->lent.overlaps(Range::sized(address, 1)));
  }
  bool mayBeNextHeader(unsigned wordBytes) const {
    return span->blocks.geometry().lastWordIsNextHeader &&
           span->blocks.bytesLeft(address) == wordBytes;
  }
};

// The span at that depth that `word` points into. A tag is taken off `word`. With sixteen bits
// fewer to match, random bytes would often point into some block, so a tagged word counts only if
// it points at a block's start.
inline const Span* findSpanOf(Address& word, const SpanTable& spans, uint32_t depth) {
  const bool hasTag = isTagged(word);
  word = withoutTag(word);
  const Span* span = depth == 0 ? spans.find(word) : spans.find(word, depth);
  return hasTag && span != nullptr && !span->blocks.isStart(word) ? nullptr : span;
}

// Finds the pointers in a stack of memory that is waiting to be scanned. One thread uses it.
//
// Following one pointer costs three cache misses in a row: the block, the index, and the caller's
// own record. So work goes in batches, a stage at a time, and each stage's misses overlap.
class Scanner {
 public:
  Scanner(const Image& image, const BlockIndex& index);

  void push(Bytes bytes) {
    if (!bytes.empty()) pending_.push_back(bytes);
  }
  // Only what the target wrote is scanned: the rest is zeros, or a file's own bytes.
  void push(Range range) {
    const Extent* extent = image_.extentAt(range.start);
    if (extent != nullptr && range.end <= extent->range.end) [[likely]] {
      pending_.emplace_back(extent->at(range.start), range.size());
    } else {
      pushScattered(range);
    }
  }

  void pushBlockOf(const Pointer& pointer) {
    if (!pointer.span->traits.pointerFree)
      pushBlock(*pointer.span, pointer.span->blocks.blockAt(pointer.address));
  }
  void push(const Block& block) {
    if (!block.traits.pointerFree) pushBlock(*block.span, block.range);
  }
  std::vector<Bytes>& pending() { return pending_; }

  // Scans some of what was pushed last, which must be something. The result may be changed, and
  // lasts until the next call.
  std::span<Pointer> scanBatch() { return resolve(filterBatch()); }
  // Its two stages: the words that lie among the blocks, and those of them that point at one.
  std::span<const Address> filterBatch();
  std::span<Pointer> resolve(std::span<const Address> words);
  // Where the words of each piece ended, in the order that filterBatch took them.
  std::span<const size_t> pieceEnds() const { return std::span(ends_).first(taken_); }
  std::span<const Bytes> batch() const { return std::span(batch_).first(taken_); }
  // After keepPlaces(): where each word of filterBatch lies. Null if that is not known.
  void keepPlaces() { places_.resize(words_.size()); }
  std::span<const std::byte* const> places() const {
    return decoder_.isNeeded() ? decoder_.places() : places_;
  }

 private:
  static constexpr size_t kBatchPieces = 512;
  static constexpr size_t kBatchBytes = 32 * kKiB;

  void pushBlock(const Span& span, Range range) {
    if (span.lent.empty() && range.start.isAligned(image_.wordBytes())) [[likely]] {
      push(range);
    } else {
      pushOddBlock(span, range);
    }
  }
  void pushOddBlock(const Span& span, Range range);
  void pushScattered(Range range);
  std::span<const Bytes> takeBatch();

  const Image& image_;
  const SpanTable& spans_;
  Range bounds_;
  WordFilter filter_;
  PointerDecoder decoder_;
  std::vector<Bytes> pending_;
  std::vector<Bytes> batch_;
  std::vector<size_t> ends_;
  size_t taken_ = 0;
  std::vector<Address> words_;
  std::vector<const std::byte*> places_;
  std::vector<Pointer> pointers_;
};

}  // namespace memwalk
