#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::musl {

inline Damage brokenAreaList(Address last) {
  return {.kind = Damage::Kind::BadRecord, .address = last, .wording = [](const Damage& damage) {
            return fmt::format(
                "musl's list of meta areas is broken after {}. Blocks that later areas describe "
                "are missing.",
                hex(damage.address));
          }};
}

inline Damage badGroupRecord(Address record, Address group) {
  return {
      .kind = Damage::Kind::BadRecord,
      .address = record,
      .link = group,
      .wording = [](const Damage& damage) {
        return fmt::format(
            "musl's record at {} does not fit its group at {}. That group's blocks are missing.",
            hex(damage.address), hex(damage.link));
      }};
}

inline Damage brokenSlotHeader(Address slot, Range suspect) {
  return {.kind = Damage::Kind::BrokenHeader,
          .address = slot,
          .suspect = suspect.start,
          .suspectBytes = suspect.size(),
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The musl slot at {} has a broken header, as after an overflow. What it holds is "
                "missing.",
                hex(damage.address));
          }};
}

inline Damage overwrittenEnd(Range block) {
  return {.kind = Damage::Kind::BrokenHeader,
          .address = block.end,
          .suspect = block.start,
          .suspectBytes = block.size(),
          .allocator = "musl",
          .wording = [](const Damage& damage) {
            return fmt::format("The byte after the musl block at {} is overwritten.",
                               hex(damage.suspect));
          }};
}

}  // namespace memwalk::musl
