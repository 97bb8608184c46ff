#pragma once

#include <fmt/format.h>

#include "heap/damage.hpp"

namespace memwalk::jemalloc {

inline Damage strayExtent(Address page) {
  return {.kind = Damage::Kind::BadRecord, .address = page, .wording = [](const Damage& damage) {
            return fmt::format(
                "jemalloc has no sound record of the extent at {}. Its blocks are missing.",
                hex(damage.address));
          }};
}

inline Damage brokenBase(Address record) {
  return {
      .kind = Damage::Kind::BadRecord, .address = record, .wording = [](const Damage& damage) {
        return fmt::format(
            "The list of blocks of jemalloc's base at {} is broken. Its records may hide leaks.",
            hex(damage.address));
      }};
}

inline Damage brokenThreadList(Address last) {
  return {.kind = Damage::Kind::BadRecord, .address = last, .wording = [](const Damage& damage) {
            return fmt::format(
                "jemalloc's list of threads breaks off after {}. Cached blocks may count as used.",
                hex(damage.address));
          }};
}

inline Damage badExtentRecord(Address extent) {
  return {.kind = Damage::Kind::BadRecord, .address = extent, .wording = [](const Damage& damage) {
            return fmt::format(
                "jemalloc's record of the extent at {} is overwritten or half-written. Its blocks "
                "are missing.",
                hex(damage.address));
          }};
}

// `freedTwice` is null unless the cache has a block that was free already.
inline Damage brokenTcache(Address record, Address freedTwice) {
  return {.kind = freedTwice ? Damage::Kind::DoubleFree : Damage::Kind::BadRecord,
          .address = record,
          .suspect = freedTwice,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The jemalloc tcache at {} is broken, or has a block that was freed twice. Free "
                "blocks may count as used.",
                hex(damage.address));
          }};
}

}  // namespace memwalk::jemalloc
