#include "graph/link_scanner.hpp"

#include <algorithm>
#include <utility>

#include "base/cpu.hpp"

namespace memwalk {

void LinkScanner::scan(Range range, uint64_t source) {
  range.start = range.start.alignedUp(wordBytes_);
  if (!range.empty()) scanner_.push(range);
  attribute(source);
}

uint32_t LinkScanner::offsetOf(const std::byte* place, const Source& source) {
  if (place == nullptr || source.start == nullptr) return Link::kUnknownOffset;
  return static_cast<uint32_t>(std::min<uint64_t>(place - source.start, Link::kUnknownOffset));
}

// Pieces were taken from `lastPiece` down.
void LinkScanner::locate(std::span<const Address> words, size_t lastPiece) {
  // A loop over each piece's words would mispredict its end.
  piecesEnded_.assign(words.size() + 1, 0);
  for (const size_t end : scanner_.pieceEnds()) ++piecesEnded_[end];
  const std::span<const std::byte* const> places = scanner_.places();

  const uint32_t depths = spans_.depths();
  links_.resize(std::max(links_.size(), linkCount_ + words.size() * depths));

  Link* next = links_.data() + linkCount_;
  for (size_t piece = lastPiece, position = 0; position < words.size(); ++position) {
    piece -= piecesEnded_[position];
    if (options_.wanted != nullptr && !options_.wanted->mayHave(withoutTag(words[position])))
      continue;
    for (uint32_t depth = 0; depth < depths; ++depth) {
      Address word = words[position];
      const Span* span = findSpanOf(word, spans_, depth);
      if (span == nullptr) continue;
      span->blocks.prefetchCell(word);
      *next++ = {sources_[piece].number,
                 {word, span, 0},
                 options_.withOffsets ? offsetOf(places[position], sources_[piece])
                                      : Link::kUnknownOffset};
    }
  }
  linkCount_ = next - links_.data();
}

void LinkScanner::handOver() {
  Link* next = links_.data();
  for (const auto& [source, pointer, offset] :
       std::span(links_).first(std::exchange(linkCount_, 0))) {
    const BlockMap& blocks = pointer.span->blocks;
    if (!blocks.isCovered(pointer.address) || !pointer.isInBlock()) continue;
    *next++ = {source, {pointer.address, pointer.span, blocks.numberAt(pointer.address)}, offset};
  }
  sink_({links_.data(), next});
}

MEMWALK_HOT void LinkScanner::scanPending() {
  constexpr size_t kBatchLinks = 512;
  std::vector<Bytes>& pending = scanner_.pending();
  std::reverse(pending.begin(), pending.end());
  std::reverse(sources_.begin(), sources_.end());
  while (!pending.empty()) {
    const size_t lastPiece = pending.size() - 1;
    locate(scanner_.filterBatch(), lastPiece);
    if (linkCount_ >= kBatchLinks) handOver();
  }
  sources_.clear();
}

void LinkScanner::finish() {
  scanPending();
  handOver();
}

}  // namespace memwalk
