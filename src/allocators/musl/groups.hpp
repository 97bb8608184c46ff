#pragma once

#include <optional>
#include <vector>

#include "allocators/musl/layout.hpp"
#include "allocators/musl/state.hpp"

namespace memwalk::musl {

// Up to 32 slots of one size, as their record describes them.
struct Group {
  enum class Home : uint8_t {
    Mapping,       // of its own
    LargeMapping,  // made for one block that no class holds
    Donation,      // the rest of a page of some module's data
    Slot,          // of another group
  };

  Range range;
  Address meta;
  uint64_t slotBytes;
  uint32_t available;  // a bit for each slot
  uint32_t freed;
  uint8_t slots;
  Home home;

  Address slot(unsigned index) const {
    return range.start + GroupHeader::kBytes + index * slotBytes;
  }
  uint32_t allSlots() const { return UINT32_MAX >> (32 - slots); }
  uint32_t usedSlots() const { return allSlots() & ~(available | freed); }
};

// What the meta areas say.
struct Records {
  std::vector<Range> areas;
  std::vector<Group> groups;  // those in no other, in address order and disjoint
  std::vector<Address> bad;   // records that make no sense
  std::optional<Address> lastAreaBeforeBreak;
};

Records readRecords(const Image& image, const State& state);

// The group that fills `room`, if its record agrees.
std::optional<Group> readNestedGroup(const Image& image, Range room);

}  // namespace memwalk::musl
