#pragma once

#include <bit>
#include <vector>

#include "base/address.hpp"
#include "base/cpu.hpp"
#include "base/mapping.hpp"
#include "base/tally.hpp"

namespace memwalk {

using BlockNumber = uint64_t;

// The used blocks in one stretch of addresses, at three bits a granule.
class BlockMap {
 public:
  // Every block starts on a granule, and ends `slack` bytes short of one.
  struct Geometry {
    unsigned granuleShift;
    uint64_t slack;
    // A pointer to a block's last word may be the allocator's pointer to the header of the next.
    bool lastWordIsNextHeader = false;
  };

  // 64 granules. All that a look-up needs is here, so it costs one cache miss.
  struct Cell {
    uint64_t starts;
    uint64_t covered;
    BlockNumber blocksBefore;
  };

  // Granules count from `range.start`.
  BlockMap(Range range, Geometry geometry)
      : range_(range), geometry_(geometry), cells_(granuleOf(range.end) / 64 + 2) {}
  static BlockMap ofOneBlock(Range block);

  Range range() const { return range_; }
  const Geometry& geometry() const { return geometry_; }
  Tally tally() const;
  // The blocks that start in `range`, and the bytes of any block that lie in it.
  Tally tallyIn(Range range) const;
  // The gaps between blocks that have at least `leastBytes`, which must span two cells or more, and
  // the gap at the end.
  std::vector<Range> gaps(uint64_t leastBytes) const;

  void add(Address start, uint64_t bytes) {
    const uint64_t first = granuleOf(start);
    cells_[first / 64].starts |= bit(first);
    flipCovered(first, granulesFor(bytes));
  }
  // Use this instead of add() where sizes are exact to the byte, and may be 0. Each block then
  // records its own slack, which costs a byte. Blocks must be appended in address order, and
  // numbered before any look-up.
  void append(Address start, uint64_t bytes) {
    const uint64_t covered = roundUp(std::max<uint64_t>(bytes, 1), 1U << geometry_.granuleShift);
    add(start, covered);
    slacks_.push_back(static_cast<uint8_t>(covered - bytes));
  }
  // The block is one that was added.
  void remove(Address start, uint64_t bytes) {
    const uint64_t first = granuleOf(start);
    cells_[first / 64].starts &= ~bit(first);
    flipCovered(first, granulesFor(bytes));
  }

  // The functions below take an address within range().

  const Cell& cellOf(Address address) const { return cells_[granuleOf(address) / 64]; }
  void prefetchCell(Address address) const {
    prefetchLine(&cellOf(address).starts);
    prefetchLine(&cellOf(address).blocksBefore);
  }
  bool isStart(Address address) const {
    const uint64_t granule = granuleOf(address);
    return (static_cast<int>((cells_[granule / 64].starts & bit(granule)) != 0) &
            static_cast<int>(addressOf(granule) == address)) != 0;
  }
  // In a block, or in the slack after it.
  bool isCovered(Address address) const {
    return (cellOf(address).covered & bit(granuleOf(address))) != 0;
  }

  // These take a covered address.

  BlockNumber numberAt(Address address) const {
    const Cell& cell = cellOf(address);
    return cell.blocksBefore + std::popcount(cell.starts << (63 - granuleOf(address) % 64)) - 1;
  }
  Range blockAt(Address address) const {
    const uint64_t granule = granuleOf(address);
    return {addressOf(startAtOrBefore(granule)),
            addressOf(boundaryAfter(granule)) - slackAt(address)};
  }
  // From `address` to the end of its block, exact only within a granule of the end. Unlike
  // blockAt, it costs no more in a huge block.
  int64_t bytesLeft(Address address) const;

  // Starts to load what blockAt needs besides the cell.
  void prefetchSize(BlockNumber block) const {
    if (!slacks_.empty()) prefetchLine(&slacks_[block - firstNumber_]);
  }

  // Numbers the blocks in address order from `first`, and returns the number after the last.
  BlockNumber assignNumbers(BlockNumber first);
  std::span<const Cell> cells() const { return cells_.elements(); }
  // The block with this number, which starts in `cell`.
  Range numberedBlock(const Cell& cell, BlockNumber number) const;

  // Calls `visit` with each block's range, in address order.
  template <class Visit>
  void forEachBlock(Visit visit) const {
    forEachBlockInCells(0, cells_.size(), visit);
  }
  template <class Visit>
  void forEachBlockInCells(size_t firstCell, size_t endCell, Visit visit) const {
    for (size_t cell = firstCell; cell < endCell; ++cell) {
      for (uint64_t starts = cells_[cell].starts; starts != 0; starts &= starts - 1) {
        const uint64_t first = cell * 64 + std::countr_zero(starts);
        visit(Range{addressOf(first), addressOf(boundaryAfter(first)) - slackAt(addressOf(first))});
      }
    }
  }

 private:
  static uint64_t bit(uint64_t granule) { return uint64_t{1} << granule % 64; }
  uint64_t granuleOf(Address address) const {
    return (address - range_.start) >> geometry_.granuleShift;
  }
  Address addressOf(uint64_t granule) const {
    return range_.start + (granule << geometry_.granuleShift);
  }
  uint64_t granulesFor(uint64_t bytes) const {
    return (bytes + geometry_.slack) >> geometry_.granuleShift;
  }
  uint64_t slackAt(Address covered) const {
    return slacks_.empty() ? geometry_.slack : slacks_[numberAt(covered) - firstNumber_];
  }
  uint64_t slackOfBlocksEndingAt(size_t cell, uint64_t ends) const;
  Address coveredEnd(size_t cell) const;
  static uint64_t boundaries(const Cell& cell) { return cell.starts | ~cell.covered; }

  void flipCovered(uint64_t first, uint64_t count) {
    Cell* cell = &cells_[first / 64];
    uint64_t mask = ~uint64_t{0} << first % 64;
    uint64_t end = first % 64 + count;
    for (; end >= 64; end -= 64, mask = ~uint64_t{0}) (cell++)->covered ^= mask;
    cell->covered ^= mask & (bit(end) - 1);
  }

  uint64_t startAtOrBefore(uint64_t granule) const {
    size_t cell = granule / 64;
    uint64_t starts = cells_[cell].starts & (~uint64_t{0} >> (63 - granule % 64));
    while (starts == 0) starts = cells_[--cell].starts;
    return cell * 64 + 63 - std::countl_zero(starts);
  }

  uint64_t boundaryAfter(uint64_t granule) const {
    size_t cell = granule / 64;
    uint64_t ends = boundaries(cells_[cell]) & (~uint64_t{1} << granule % 64);
    while (ends == 0) ends = boundaries(cells_[++cell]);
    return cell * 64 + std::countr_zero(ends);
  }

  Range range_;
  Geometry geometry_;
  ZeroedArray<Cell> cells_;      // the last is always empty, which ends every search
  std::vector<uint8_t> slacks_;  // of the blocks that were appended
  BlockNumber firstNumber_ = 0;
};

}  // namespace memwalk
