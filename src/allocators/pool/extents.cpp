#include "allocators/pool/extents.hpp"

#include <bit>
#include <utility>

#include "layout/pool.h"

namespace memwalk::pool {

std::vector<Range> ExtentReader::read(Address root, std::optional<Address>& damage) {
  if (root) readNode(root, std::nullopt);
  if (damage_) damage = std::exchange(damage_, std::nullopt);
  return std::exchange(extents_, {});
}

bool ExtentReader::fetch(Address at, uint64_t bytes, std::vector<std::byte>& into) {
  into.resize(bytes);
  if (metadata_.contains(Range::sized(at, bytes)) && seen_.insert(at.value).second &&
      image_.read(at, into)) {
    return true;
  }
  damage_ = at;
  return false;
}

void ExtentReader::readNode(Address node, std::optional<Range> expected) {
  std::vector<std::byte> bytes;
  if (!fetch(node, sizeof(MemwalkPoolNode), bytes)) return;
  const uint64_t shift = field(bytes, offsetof(MemwalkPoolNode, shift), 8);
  const Address start{field(bytes, offsetof(MemwalkPoolNode, first_leaf), 8)
                      << MEMWALK_POOL_LEAF_SHIFT};
  if (shift < MEMWALK_POOL_LEAF_SHIFT || shift >= 64 || shift % MEMWALK_POOL_NODE_BITS != 0 ||
      (expected && (expected->start != start ||
                    std::bit_ceil(expected->size()) >> MEMWALK_POOL_NODE_BITS >> shift != 1))) {
    damage_ = node;
    return;
  }
  for (uint64_t slot = 0; slot < MEMWALK_POOL_NODE_SLOTS; ++slot) {
    const uint64_t link = field(bytes, offsetof(MemwalkPoolNode, slots) + slot * 8, 8);
    const Range range = Range::sized(start + (slot << shift), uint64_t{1} << shift);
    if (link == MEMWALK_POOL_SLOT_EMPTY || range.start < start) continue;
    if (link == MEMWALK_POOL_SLOT_FULL) {
      extend(range);
    } else if (shift == MEMWALK_POOL_LEAF_SHIFT) {
      readLeaf({link}, range.start);
    } else {
      readNode({link}, range);
    }
  }
}

void ExtentReader::readLeaf(Address leaf, Address start) {
  const uint64_t shift =
      image_.integer(leaf + offsetof(MemwalkPoolLeaf, granule_shift), 8).value_or(UINT64_MAX);
  if (shift > MEMWALK_POOL_MAX_GRANULE_SHIFT) {
    damage_ = leaf;
    return;
  }
  const uint64_t pairs = (uint64_t{1} << (MEMWALK_POOL_LEAF_SHIFT - shift)) / 64;
  if (!fetch(leaf + sizeof(MemwalkPoolLeaf), pairs * sizeof(MemwalkPoolBits), leaf_)) return;
  for (uint64_t pair = 0; pair < pairs; ++pair) {
    const std::byte* bits = &leaf_[pair * sizeof(MemwalkPoolBits)];
    readBits(load<uint64_t>(bits + offsetof(MemwalkPoolBits, starts)),
             load<uint64_t>(bits + offsetof(MemwalkPoolBits, used)), start + (pair * 64 << shift),
             static_cast<unsigned>(shift));
  }
}

void ExtentReader::readBits(uint64_t starts, uint64_t used, Address start, unsigned granuleShift) {
  const auto addressOf = [&](uint64_t granule) { return start + (granule << granuleShift); };
  // What follows a start, up to the next start or unused granule.
  const auto runFrom = [&](unsigned first) {
    const uint64_t length = std::countr_zero(((starts & ~(uint64_t{1} << first)) | ~used) >> first);
    return Range{addressOf(first), addressOf(std::min<uint64_t>(first + length, 64))};
  };
  if ((starts & 1) == 0) extend(runFrom(0));
  for (uint64_t left = starts; left != 0; left &= left - 1) {
    const Range run = runFrom(std::countr_zero(left));
    if (run.start <= run.end) extents_.push_back(run);
  }
}

void ExtentReader::extend(Range used) {
  if (!extents_.empty() && extents_.back().end == used.start && used.start <= used.end)
    extents_.back().end = used.end;
}

}  // namespace memwalk::pool
