#include "graph/quick_marker.hpp"

#include <atomic>

#include "base/cpu.hpp"

namespace memwalk {
namespace {

uint64_t bitOf(uint64_t granule) { return uint64_t{1} << granule % 64; }

size_t countCells(const SpanTable& spans) {
  size_t count = 0;
  for (const Span& span : spans.spans()) count += span.blocks.cells().size();
  return count;
}

// Not so for a pool's chunks, which may start and end at any byte.
MEMWALK_HOT bool hasRegularBlocks(const BlockMap& blocks, unsigned wordBytes) {
  const unsigned shift = blocks.geometry().granuleShift;
  uint64_t granules = 0;
  for (const BlockMap::Cell& cell : blocks.cells()) granules += std::popcount(cell.covered);
  const Tally used = blocks.tally();
  return uint64_t{1} << shift >= wordBytes && blocks.range().start.isAligned(wordBytes) &&
         used.bytes + used.blocks * blocks.geometry().slack == granules << shift;
}

}  // namespace

bool QuickMarker::Line::isWaiting(uint64_t granule) {
  return (std::atomic_ref(waiting).load(std::memory_order_relaxed) & bitOf(granule)) != 0;
}

bool QuickMarker::Line::claim(uint64_t granule) {
  const uint64_t bit = bitOf(granule);
  return (std::atomic_ref(waiting).fetch_and(~bit, std::memory_order_relaxed) & bit) != 0;
}

QuickMarker::QuickMarker(const Image& image, const BlockIndex& index)
    : spans_(index.table()), lines_(countCells(spans_)) {
  Line* next = lines_.elements().data();
  for (const Span& span : spans_.spans()) {
    Lane& lane = lanes_.emplace_back();
    const BlockMap& blocks = span.blocks;
    if (!span.lent.empty() || !hasRegularBlocks(blocks, image.wordBytes())) continue;
    const Bytes bytes = image.view(blocks.range());
    lane = {.lines = next,
            .start = blocks.range().start,
            .data = bytes.size() == blocks.range().size() ? bytes.data() : nullptr,
            .slack = blocks.geometry().slack,
            .granuleShift = blocks.geometry().granuleShift,
            .pointerFree = span.traits.pointerFree};
    for (const BlockMap::Cell& cell : blocks.cells())
      *next++ = {cell.starts | ~cell.covered, cell.starts};
  }
}

void QuickMarker::stopAt(Address start) {
  const Span* span = spans_.find(start);
  if (span == nullptr || !span->blocks.isStart(start)) return;
  const Lane& lane = lanes_[span - spans_.spans().data()];
  const uint64_t granule = (start - lane.start) >> lane.granuleShift;
  if (lane.lines != nullptr) lane.lines[granule / 64].claim(granule);
}

std::vector<QuickMarker::Run> QuickMarker::reached() const {
  std::vector<Run> runs;
  for (size_t position = 0; position < lanes_.size(); ++position) {
    const Line* line = lanes_[position].lines;
    if (line == nullptr) continue;
    const std::span<const BlockMap::Cell> cells = spans_.spans()[position].blocks.cells();
    BlockNumber first = cells.front().blocksBefore;
    for (const BlockMap::Cell& cell : cells) {
      for (uint64_t left = line++->waiting; left != 0; left &= left - 1) {
        const BlockNumber missed =
            cell.blocksBefore + std::popcount(cell.starts & (bitOf(std::countr_zero(left)) - 1));
        if (first < missed) runs.push_back({first, missed});
        first = missed + 1;
      }
    }
    runs.push_back({first, cells.back().blocksBefore});
  }
  return runs;
}

// A block is small if its end shows in its own line, or within 64 granules.
void QuickMarker::Worker::claim(Hit start) {
  const Lane& lane = *start.lane;
  Line* const line = start.line();
  const uint64_t granule = start.granule() % 64;
  uint64_t ahead = line[0].edges >> granule >> 1;
  if (ahead == 0) ahead = line[1].edges << (63 - granule);
  if (ahead == 0) [[unlikely]] {
    undecided_.push_back(lane.start + start.offset);
    return;
  }
  if (!line->claim(granule) || lane.pointerFree) return;
  const uint64_t bytes =
      ((std::countr_zero(ahead) + uint64_t{1}) << lane.granuleShift) - lane.slack;
  if (lane.data != nullptr) {
    scanner_.push(Bytes(lane.data + start.offset, bytes));
  } else {
    scanner_.push(Range::sized(lane.start + start.offset, bytes));
  }
}

// A span's first granule is an edge, so its first line never needs the one before.
bool QuickMarker::Worker::isSettled(Hit middle) {
  Line* line = middle.line();
  uint64_t behind = line->edges & (2 * bitOf(middle.granule()) - 1);
  if (behind == 0) behind = (--line)->edges;
  return behind != 0 && !line->isWaiting(std::bit_width(behind) - 1);
}

MEMWALK_HOT std::span<const Address> QuickMarker::Worker::mark(std::span<const Address> words) {
  if (starts_.size() < words.size()) starts_ = middles_ = std::vector<Hit>(words.size());
  Hit* const starts = starts_.data();
  Hit* const middles = middles_.data();
  undecided_.clear();

  // Along a list there is nothing else to overlap with, so a block is loaded before it is claimed.
  constexpr size_t kFewWords = 8;
  const bool isNarrow = words.size() <= kFewWords;
  size_t hits = 0;
  for (const Address word : words) {
    const Span* span = marker_.spans_.find(word);
    if (span == nullptr) {
      if (isTagged(word) && marker_.spans_.find(withoutTag(word)) != nullptr)
        undecided_.push_back(word);
      continue;
    }
    const Lane& lane = marker_.lanes_[span - marker_.spans_.spans().data()];
    if (lane.lines == nullptr) {
      undecided_.push_back(word);
    } else {
      prefetchLine((starts[hits++] = {&lane, word - lane.start}).line());
      if (isNarrow && lane.data != nullptr) prefetchLine(lane.data + (word - lane.start));
    }
  }

  // With no branch to mispredict. A hit on any other edge is free, or has been reached.
  size_t startCount = 0;
  size_t middleCount = 0;
  for (const auto [lane, offset] : std::span(starts, hits)) {
    const Hit hit{lane, offset};
    const uint64_t granule = hit.granule();
    const size_t waiting = hit.line()->isWaiting(granule) ? 1 : 0;
    const size_t edge = hit.line()->edges >> granule % 64 & 1;
    const size_t exact = granule << lane->granuleShift == offset ? 1 : 0;
    starts[startCount] = {lane, offset};
    middles[middleCount] = {lane, offset};
    startCount += waiting & exact;
    middleCount += (edge ^ 1) | (waiting & ~exact);
  }

  for (const Hit start : std::span(starts, startCount)) claim(start);
  for (const Hit middle : std::span(middles, middleCount)) {
    if (!isSettled(middle)) undecided_.push_back(middle.lane->start + middle.offset);
  }
  return undecided_;
}

}  // namespace memwalk
