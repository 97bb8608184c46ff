#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::pool {

inline Damage brokenMetadata(Address place) {
  return {.kind = Damage::Kind::BadRecord,
          .address = place,
          .allocator = "pool",
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The metadata of its pools is damaged at {}. Some chunks are missing.",
                hex(damage.address));
          }};
}

}  // namespace memwalk::pool
