#pragma once

#include <fmt/format.h>

#include "allocators/mimalloc/layout.hpp"
#include "base/units.hpp"
#include "heap/damage.hpp"

namespace memwalk::mimalloc {

inline Damage badRecord(Address record, Range memory) {
  return {
      .kind = Damage::Kind::BadRecord,
      .address = record,
      .range = memory,
      .wording = [](const Damage& damage) {
        return fmt::format(
            "mimalloc's record at {}, of the memory at {}, makes no sense. Its blocks are missing.",
            hex(damage.address), hex(damage.range.start));
      }};
}

// `what` is "segment" or "page".
inline Damage emptyArenaPart(Address start, const char* what) {
  return {.kind = Damage::Kind::BadRecord,
          .address = start,
          .subject = what,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "A mimalloc arena has handed out the memory at {}, but no {} is there. Its blocks "
                "are missing.",
                hex(damage.address), damage.subject);
          }};
}

inline Damage unknownHeap(Address heap) {
  return {.kind = Damage::Kind::BadRecord, .address = heap, .wording = [](const Damage& damage) {
            return fmt::format(
                "A mimalloc page names the heap at {}, which no thread has. Free blocks may count "
                "as used.",
                hex(damage.address));
          }};
}

inline Damage brokenPageMap(Address slot) {
  return {.kind = Damage::Kind::BadRecord, .address = slot, .wording = [](const Damage& damage) {
            return fmt::format("mimalloc's page map is broken at {}. Blocks may be missing.",
                               hex(damage.address));
          }};
}

// `owner` is "segment" or "heap".
inline Damage wrongPageCount(const char* owner, Address record, uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongTotal,
          .address = record,
          .expected = {.blocks = expected},
          .found = {.blocks = found},
          .allocator = kAllocator,
          .subject = owner,
          .wording = [](const Damage& damage) {
            return fmt::format("The mimalloc {} at {} should have {}, and has {}.", damage.subject,
                               hex(damage.address), counted(damage.expected.blocks, "page"),
                               formatCount(damage.found.blocks));
          }};
}

inline Damage wrongListLength(Address record, uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongListLength,
          .address = record,
          .expected = {.blocks = expected},
          .found = {.blocks = found},
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("The mimalloc page at {} should have {}, and has {}.",
                               hex(damage.address), counted(damage.expected.blocks, "free block"),
                               formatCount(damage.found.blocks));
          }};
}

}  // namespace memwalk::mimalloc
