#pragma once

#include <fmt/format.h>

#include "base/units.hpp"
#include "heap/damage.hpp"

namespace memwalk::hotspot {

inline constexpr const char* kAllocator = "hotspot";

inline Damage badSpace(Address record) {
  return {.kind = Damage::Kind::BadRecord,
          .address = record,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The JVM's record of a part of its heap, at {}, makes no sense. The objects there "
                "are missing.",
                hex(damage.address));
          }};
}

inline Damage badClass(Address klass) {
  return {.kind = Damage::Kind::BadRecord,
          .address = klass,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The JVM's record of a class, at {}, makes no sense. Its objects are missing.",
                hex(damage.address));
          }};
}

inline Damage badObjectHeader(Range skipped) {
  return {.kind = Damage::Kind::BrokenHeader,
          .address = skipped.start,
          .range = skipped,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The Java object at {} has no valid header, so {} were skipped. It was overwritten "
                "or still being allocated, or it is dead and its class has been unloaded.",
                hex(damage.address), formatBytes(damage.range.size()));
          }};
}

inline Damage missingObjects(Range skipped) {
  return {.kind = Damage::Kind::MissingMemory,
          .address = skipped.start,
          .range = skipped,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("The Java heap at {} could not be read, so {} were skipped.",
                               hex(damage.address), formatBytes(damage.range.size()));
          }};
}

}  // namespace memwalk::hotspot
