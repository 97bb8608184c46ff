#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::boehm {

inline Damage badIndex(Address index) {
  return {.kind = Damage::Kind::BadRecord, .address = index, .wording = [](const Damage& damage) {
            return fmt::format(
                "The Boehm collector's index at {} makes no sense. The blocks that it lists are "
                "missing.",
                hex(damage.address));
          }};
}

inline Damage badBlockHeader(Address block) {
  return {.kind = Damage::Kind::BadRecord, .address = block, .wording = [](const Damage& damage) {
            return fmt::format(
                "The Boehm collector's header of the block at {} makes no sense. Its objects are "
                "missing.",
                hex(damage.address));
          }};
}

inline Damage wrongHeapSize(Address record, uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongTotal,
          .address = record,
          .expected = {.bytes = expected},
          .found = {.bytes = found},
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The Boehm collector's blocks add up to {} bytes, but its record at {} says {}.",
                damage.found.bytes, hex(damage.address), damage.expected.bytes);
          }};
}

}  // namespace memwalk::boehm
