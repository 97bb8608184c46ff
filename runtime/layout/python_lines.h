// Reads CPython's tables of line numbers, for the recorder and for memwalk alike.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Pairs of a rise in the offset and a change in the line. Up to 3.9 the rise leads to where the new
// line begins, and in 3.10 to where it ends.
static inline int64_t memwalkLineFromPairs(uint64_t offset, const uint8_t* table, size_t bytes,
                                           int64_t line, unsigned minor) {
  enum { kNoLine = -128 };
  uint64_t reached = 0;
  for (size_t at = 0; at + 2 <= bytes; at += 2) {
    const int change = table[at + 1] < 128 ? table[at + 1] : table[at + 1] - 256;
    reached += table[at];
    if (minor < 10 && reached > offset) return line;
    if (minor < 10 || change != kNoLine) line += change;
    if (reached > offset) return change != kNoLine ? line : 0;
  }
  return minor < 10 ? line : 0;
}

// Six bits a byte, the lowest first, with the sign in the lowest bit.
static inline int64_t memwalkSignedNumberAt(const uint8_t* start, size_t bytes) {
  int64_t value = 0;
  for (size_t at = 0; at < bytes && at < 6; ++at) {
    value |= (int64_t)(start[at] & 63) << (6 * at);
    if ((start[at] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Each entry begins with a byte that has its top bit set, a kind, and a number of instructions.
static inline int64_t memwalkLineFromLocations(uint64_t offset, const uint8_t* table, size_t bytes,
                                               int64_t line) {
  enum { kSameLine = 10, kLineInNumber = 13, kNoLine = 15 };
  uint64_t reached = 0;
  for (size_t at = 0; at < bytes; ++at) {
    if (table[at] < 128) continue;
    const int kind = table[at] >> 3 & 15;
    if (kind >= kSameLine && kind < kLineInNumber) line += kind - kSameLine;
    if (kind >= kLineInNumber && kind != kNoLine)
      line += memwalkSignedNumberAt(table + at + 1, bytes - at - 1);
    reached += UINT64_C(2) * ((table[at] & 7) + 1);
    if (reached > offset) return kind == kNoLine ? 0 : line;
  }
  return 0;
}

// The line of the instruction that is `offset` bytes into some code, or 0 if it has none. `table`
// is the code's, in the format of release 3.`minor`.
static inline uint64_t memwalkPythonLineAt(uint64_t offset, const uint8_t* table, size_t bytes,
                                           int64_t firstLine, unsigned minor) {
  const int64_t line = minor >= 11 ? memwalkLineFromLocations(offset, table, bytes, firstLine)
                                   : memwalkLineFromPairs(offset, table, bytes, firstLine, minor);
  return line < 0 ? 0 : line;
}
