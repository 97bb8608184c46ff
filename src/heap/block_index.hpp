#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/range_lookup.hpp"
#include "base/range_set.hpp"
#include "heap/block_map.hpp"

namespace memwalk {

// How a leak check treats blocks.
struct SpanTraits {
  bool pointerFree = false;       // their contents are not scanned
  bool root = false;              // they are alive whatever points at them
  bool collected = false;         // once unreachable they are garbage, and no leak
  bool interiorPointers = false;  // a pointer into a block counts as much as one to its start

  bool operator==(const SpanTraits&) const = default;
};

// A word of `wordBytes` stands for the address base + ((word & ~tagMask) << shift).
struct PointerEncoding {
  Address base;
  uint64_t tagMask = 0;
  unsigned shift = 0;
  unsigned wordBytes = 8;

  auto operator<=>(const PointerEncoding&) const = default;
  Address decode(uint64_t word) const { return base + ((word & ~tagMask) << shift); }
};

class SlotMap;

// A stretch of one zone's blocks.
struct Span {
  uint32_t zone;
  BlockMap blocks;
  SpanTraits traits;
  // Besides plain pointers, its blocks hold ones like this.
  std::optional<PointerEncoding> encoding;
  // Spans of one depth are disjoint. A deeper one lies in, or between, the blocks of another.
  uint32_t depth = 0;
  RangeSet lent;  // the parts of its blocks that nested zones use
  // If set, so is `encoding`, and only these words of its blocks are scanned.
  std::shared_ptr<const SlotMap> slots;
};

// Spans, findable by address.
class SpanTable {
 public:
  // A span that overlaps an earlier one of its depth is dropped. Only a damaged heap has any.
  explicit SpanTable(std::vector<Span> spans = {});

  // Searches only the spans of depth 0.
  const Span* find(Address address) const {
    const uint32_t position = outermost_.find(address);
    return position == RangeLookup::kNone ? nullptr : &spans_[position];
  }
  Span* find(Address address) { return const_cast<Span*>(std::as_const(*this).find(address)); }
  const Span* find(Address address, uint32_t depth) const;
  uint32_t depths() const { return static_cast<uint32_t>(deeper_.size()) + 1; }

  std::span<const Span> spans() const { return spans_; }
  std::span<Span> spans() { return spans_; }
  size_t dropped() const { return dropped_; }

 private:
  struct Level {
    size_t first;  // in spans_
    RangeLookup lookup;
  };

  std::vector<Span> spans_;  // by depth, and then by address
  RangeLookup outermost_;
  std::vector<Level> deeper_;
  size_t dropped_ = 0;
};

struct Block {
  BlockNumber number;
  Range range;
  uint64_t bytes;  // less any that a nested zone uses
  uint32_t zone;
  SpanTraits traits;
  const Span* span;

  static Block of(const Span& span, BlockNumber number, Range range) {
    const uint64_t lent = span.lent.empty() ? 0 : span.lent.bytesIn(range);
    return {number, range, range.size() - lent, span.zone, span.traits, &span};
  }
};

// Every used block of every allocator, numbered densely in address order, with those that lie in
// other blocks last. Later steps keep their facts about blocks in plain arrays indexed by that
// number.
class BlockIndex {
 public:
  BlockIndex() = default;
  explicit BlockIndex(std::vector<Span> spans);

  const SpanTable& table() const { return table_; }
  std::span<const Span> spans() const { return table_.spans(); }
  BlockNumber size() const { return size_; }
  // No block lies outside.
  Range bounds() const { return bounds_; }

  // The innermost block that holds `address`.
  std::optional<Block> find(Address address) const;
  // The innermost span that has a block starting at `address`, or null.
  const Span* spanOfBlockStartingAt(Address address) const {
    for (uint32_t depth = table_.depths() - 1; depth != 0; --depth) {
      const Span* span = table_.find(address, depth);
      if (span != nullptr && span->blocks.isStart(address)) return span;
    }
    const Span* span = table_.find(address);
    return span != nullptr && span->blocks.isStart(address) ? span : nullptr;
  }
  // Starts to load what find() needs.
  void prefetch(Address address) const {
    if (const Span* span = table_.find(address)) span->blocks.prefetchCell(address);
  }
  // Of one depth, the blocks that start in `range`, and the bytes of any block that lie in it.
  Tally tallyIn(Range range, uint32_t depth) const;

  Block operator[](BlockNumber number) const { return Cursor(*this).seek(number); }

  // Calls `visit` with the blocks from number `first` up to `end`. Quicker than a Cursor.
  template <class Visit>
  void forEach(BlockNumber first, BlockNumber end, Visit visit) const {
    if (first >= end) return;
    for (const Span* span = (*this)[first].span; first < end; ++span) {
      const std::span<const BlockMap::Cell> cells = span->blocks.cells();
      const auto cellAfter = [&](BlockNumber number) {
        return std::partition_point(cells.begin(), cells.end(),
                                    [&](const auto& cell) { return cell.blocksBefore <= number; }) -
               cells.begin();
      };
      const size_t firstCell = cellAfter(first) - 1;
      BlockNumber number = cells[firstCell].blocksBefore;
      span->blocks.forEachBlockInCells(firstCell, cellAfter(end - 1), [&](Range range) {
        if (number >= first && number < end) visit(Block::of(*span, number, range));
        ++number;
      });
      first = number;
    }
  }

  // Calls `visit` with the block of each of `items`, whose numbers are ascending.
  template <class Item, class NumberOf, class Visit>
  void forEach(std::span<const Item> items, NumberOf numberOf, Visit visit) const {
    constexpr size_t kLongRun = 64;
    const auto number = [&](size_t position) { return std::invoke(numberOf, items[position]); };
    Cursor cursor(*this);
    for (size_t first = 0, end = 1; first < items.size(); first = end++) {
      while (end < items.size() && number(end) == number(end - 1) + 1) ++end;
      if (end - first >= kLongRun) {
        forEach(number(first), number(end - 1) + 1, std::ref(visit));
      } else {
        for (size_t position = first; position < end; ++position)
          visit(cursor.seek(number(position)));
      }
    }
  }
  template <class Visit>
  void forEach(std::span<const BlockNumber> numbers, Visit visit) const {
    forEach(numbers, std::identity(), visit);
  }

  // Turns numbers into blocks. They must not decrease; a whole pass then takes linear time.
  class Cursor {
   public:
    explicit Cursor(const BlockIndex& index) : spans_(index.spans()) {}
    Block seek(BlockNumber number);

   private:
    std::span<const Span> spans_;
    size_t cell_ = 0;
  };

 private:
  SpanTable table_;
  BlockNumber size_ = 0;
  Range bounds_;
};

}  // namespace memwalk
