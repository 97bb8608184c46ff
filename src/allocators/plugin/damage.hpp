#pragma once

#include <fmt/format.h>

#include <string_view>

#include "base/units.hpp"
#include "heap/damage.hpp"

namespace memwalk::plugin {

inline Damage reportedProblem(Address place, std::string_view problem) {
  return {.kind = Damage::Kind::Unclassified,
          .address = place,
          .subject = std::string(problem),
          .wording = [](const Damage& damage) {
            return fmt::format("The {} heap is damaged{}, or its plug-in misreads it: {}.",
                               damage.allocator, damage.address ? " at " + hex(damage.address) : "",
                               damage.subject);
          }};
}

// Stands for the problems that were only counted.
inline Damage furtherProblems(uint64_t count) {
  return {.kind = Damage::Kind::Unclassified,
          .found = {.blocks = count},
          .wording = [](const Damage& damage) {
            return fmt::format("The {} heap has {}.", damage.allocator,
                               counted(damage.found.blocks, "more problem"));
          }};
}

}  // namespace memwalk::plugin
