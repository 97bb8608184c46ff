#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"
#include "heap/go/state.hpp"

namespace memwalk::go {

inline Damage badSpan(Address record) {
  return {.kind = Damage::Kind::BadRecord, .address = record, .wording = [](const Damage& damage) {
            return fmt::format(
                "Go's record of a span at {} makes no sense. Its objects are missing.",
                hex(damage.address));
          }};
}

inline Damage wrongSlotCount(const PageSpan& span, uint64_t found) {
  return {.kind = Damage::Kind::WrongTotal,
          .address = span.record,
          .expected = {.blocks = span.usedSlots},
          .found = {.blocks = found},
          .wording = [](const Damage& damage) {
            return fmt::format(
                "Go's record of a span at {} counts {} objects, but its bitmap has {}. They are "
                "missing.",
                hex(damage.address), damage.expected.blocks, damage.found.blocks);
          }};
}

}  // namespace memwalk::go
