#pragma once

#include <fmt/format.h>

#include "allocators/tcmalloc/walk.hpp"
#include "base/units.hpp"
#include "heap/damage.hpp"

namespace memwalk::tcmalloc {

inline Damage badLeaf(Address word) {
  return {.kind = Damage::Kind::BadRecord, .address = word, .wording = [](const Damage& damage) {
            return fmt::format(
                "tcmalloc's page map names no leaf at {}. That leaf's blocks are missing.",
                hex(damage.address));
          }};
}

inline Damage badSpanRecord(Address span) {
  return {.kind = Damage::Kind::BadRecord, .address = span, .wording = [](const Damage& damage) {
            return fmt::format(
                "tcmalloc's record of the span at {} makes no sense. Its blocks are missing.",
                hex(damage.address));
          }};
}

inline Damage badCentralList(Address list) {
  return {.kind = Damage::Kind::BadRecord, .address = list, .wording = [](const Damage& damage) {
            return fmt::format(
                "tcmalloc's central list at {} makes no sense. Its cached blocks count as used.",
                hex(damage.address));
          }};
}

inline Damage wrongPageTotal(const char* what, Address counter, uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongTotal,
          .address = counter,
          .expected = {.bytes = expected},
          .found = {.bytes = found},
          .allocator = kAllocator,
          .subject = what,
          .wording = [](const Damage& damage) {
            return fmt::format("tcmalloc counts {} bytes of {} (at {}), and {} were found.",
                               formatCount(damage.expected.bytes), damage.subject,
                               hex(damage.address), formatCount(damage.found.bytes));
          }};
}

inline Damage wrongListLength(const char* owner, Address record, uint64_t expected,
                              uint64_t found) {
  return {.kind = Damage::Kind::WrongListLength,
          .address = record,
          .expected = {.blocks = expected},
          .found = {.blocks = found},
          .allocator = kAllocator,
          .subject = owner,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "A free list of {}, recorded at {}, should have {} and has {}. Free blocks may "
                "count as used.",
                damage.subject, hex(damage.address), counted(damage.expected.blocks, "block"),
                formatCount(damage.found.blocks));
          }};
}

}  // namespace memwalk::tcmalloc
