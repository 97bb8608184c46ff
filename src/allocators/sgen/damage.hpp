#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::sgen {

inline Damage badNurseryObject(Address object, Range before) {
  return {.kind = Damage::Kind::BrokenHeader,
          .address = object,
          .suspect = before.start,
          .suspectBytes = before.size(),
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The object at {} in SGen's nursery makes no sense. It is missing, and so are "
                "those just after it.",
                hex(damage.address));
          }};
}

inline Damage badObject(Address object) {
  return {
      .kind = Damage::Kind::BrokenHeader, .address = object, .wording = [](const Damage& damage) {
        return fmt::format("SGen's object at {} has no class.", hex(damage.address));
      }};
}

inline Damage badRecord(Address record) {
  return {.kind = Damage::Kind::BadRecord, .address = record, .wording = [](const Damage& damage) {
            return fmt::format(
                "SGen's record at {} makes no sense. The objects that it leads to are missing.",
                hex(damage.address));
          }};
}

}  // namespace memwalk::sgen
