#pragma once

#include <optional>
#include <span>
#include <vector>

#include "allocators/musl/groups.hpp"
#include "heap/block_map.hpp"

namespace memwalk::musl {

// The free slots of one group.
struct FreeSlots {
  Range firstSlot;  // of the group, free or not
  uint32_t available;
  uint32_t freed;
};

// A used slot whose header or trailer makes no sense.
struct UnsoundSlot {
  Range slot;
  // The block that ends just before the damage, if any. For the block in `slot` itself, whose size
  // is lost with its trailer, this is an empty range at its start.
  Range overrun;
};

// What some groups hold, with the groups that are nested in them.
struct Contents {
  std::optional<BlockMap> blocks;  // what malloc returned, and the size that was asked for
  std::vector<FreeSlots> free;
  std::vector<UnsoundSlot> unsound;
  std::vector<Range> overrun;  // blocks that lack the zero which musl keeps after each
};

// `groups` are in address order, with nobody else's memory between them. A large mapping comes
// alone.
Contents readSlots(const Image& image, std::span<const Group> groups);

}  // namespace memwalk::musl
