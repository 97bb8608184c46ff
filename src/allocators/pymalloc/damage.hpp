#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::pymalloc {

inline Damage badArenaRecord(Address record) {
  return {.kind = Damage::Kind::BadRecord, .address = record, .wording = [](const Damage& damage) {
            return fmt::format(
                "pymalloc's record of an arena, at {}, makes no sense. That arena's blocks are "
                "missing.",
                hex(damage.address));
          }};
}

inline Damage brokenPool(Address pool) {
  return {.kind = Damage::Kind::BadRecord, .address = pool, .wording = [](const Damage& damage) {
            return fmt::format(
                "The pymalloc pool at {} has a broken header or free list. Its blocks are missing.",
                hex(damage.address));
          }};
}

}  // namespace memwalk::pymalloc
