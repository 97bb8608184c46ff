#include "graph/scanner.hpp"

#include "base/cpu.hpp"

namespace memwalk {

Scanner::Scanner(const Image& image, const BlockIndex& index)
    : image_(image),
      spans_(index.table()),
      bounds_(index.bounds()),
      filter_(wordFilters(image.wordBytes()).back()),
      decoder_(image, index),
      batch_(kBatchPieces),
      ends_(kBatchPieces),
      words_(kBatchBytes / image.wordBytes() + kFilterOverrun),
      pointers_(words_.size()) {}

// A pool's chunk may start anywhere. Its pointers are then aligned either to its start or to
// memory.
void Scanner::pushOddBlock(const Span& span, Range range) {
  const auto pushOwn = [&](Range part) {
    const Address aligned = part.start.alignedUp(image_.wordBytes());
    if (aligned < part.end) push(Range{aligned, part.end});
    if (part.start == range.start && aligned != part.start && !part.empty()) push(part);
  };
  Address start = range.start;
  for (const Range lent : span.lent.near(range)) {
    pushOwn({start, lent.start});
    start = lent.end;
  }
  pushOwn({start, range.end});
}

void Scanner::pushScattered(Range range) {
  for (const Extent& extent : image_.extentsIn(range)) push(extent.bytes(range));
}

// A large piece is taken a little at a time, so that what it leads to is dealt with before the
// rest of it, and the stack stays small.
std::span<const Bytes> Scanner::takeBatch() {
  size_t count = 0;
  for (size_t room = kBatchBytes; count < kBatchPieces && !pending_.empty(); pending_.pop_back()) {
    Bytes& piece = pending_.back();
    if (piece.size() > room) [[unlikely]] {
      room = roundDown(room, image_.wordBytes());
      if (room != 0) batch_[count++] = piece.first(room);
      piece = piece.subspan(room);
      break;
    }
    room -= piece.size();
    batch_[count++] = piece;
  }
  return std::span(batch_).first(count);
}

std::span<const Address> Scanner::filterBatch() {
  const std::span<const Bytes> batch = takeBatch();
  taken_ = batch.size();
  if (decoder_.isNeeded()) [[unlikely]]
    return decoder_.filter(batch, ends_);
  filter_(batch, bounds_,
          {words_.data(), ends_.data(), places_.empty() ? nullptr : places_.data()});
  return std::span(words_).first(ends_[taken_ - 1]);
}

MEMWALK_HOT std::span<Pointer> Scanner::resolve(std::span<const Address> words) {
  const size_t most = words.size() * spans_.depths();
  if (pointers_.size() < most) pointers_.resize(most);

  size_t inSpans = 0;
  const auto note = [&](Address word, uint32_t depth) {
    const Span* span = findSpanOf(word, spans_, depth);
    if (span == nullptr) return;
    span->blocks.prefetchCell(word);
    pointers_[inSpans++] = {word, span, 0};
  };
  for (const Address word : words) note(word, 0);
  // A pointer to a pool's chunk is also one into the block that the pool was carved from.
  for (uint32_t depth = 1; depth < spans_.depths(); ++depth) {
    for (const Address word : words) note(word, depth);
  }

  size_t inBlocks = 0;
  for (const Pointer pointer : std::span(pointers_).first(inSpans)) {
    const BlockNumber block = pointer.span->blocks.numberAt(pointer.address);
    const bool covered = pointer.span->blocks.isCovered(pointer.address);
    pointers_[inBlocks] = {pointer.address, pointer.span, block};
    inBlocks += covered ? 1 : 0;
  }
  return std::span(pointers_).first(inBlocks);
}

}  // namespace memwalk
