#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>

namespace memwalk {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

// `alignment` is a power of two.
constexpr uint64_t roundDown(uint64_t value, uint64_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uint64_t roundUp(uint64_t value, uint64_t alignment) {
  return roundDown(value + alignment - 1, alignment);
}

// An address in the target. It cannot be dereferenced, or mistaken for a size.
struct Address {
  uint64_t value = 0;

  constexpr auto operator<=>(const Address&) const = default;
  constexpr explicit operator bool() const { return value != 0; }

  constexpr Address operator+(uint64_t bytes) const { return {value + bytes}; }
  constexpr Address operator-(uint64_t bytes) const { return {value - bytes}; }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }
  constexpr Address& operator+=(uint64_t bytes) { return *this = *this + bytes; }

  constexpr Address alignedDown(uint64_t alignment) const { return {roundDown(value, alignment)}; }
  constexpr Address alignedUp(uint64_t alignment) const { return {roundUp(value, alignment)}; }
  constexpr bool isAligned(uint64_t alignment) const { return alignedDown(alignment) == *this; }
};

// The addresses from `start` up to, but not including, `end`.
struct Range {
  Address start;
  Address end;

  // Stops at the top of the address space, so that a hostile size cannot wrap around.
  static constexpr Range sized(Address start, uint64_t bytes) {
    return {start, start + std::min(bytes, ~start.value)};
  }

  constexpr auto operator<=>(const Range&) const = default;

  constexpr uint64_t size() const { return end - start; }
  constexpr bool empty() const { return end <= start; }
  constexpr bool contains(Address address) const { return start <= address && address < end; }
  constexpr bool contains(Range other) const { return start <= other.start && other.end <= end; }
  constexpr bool overlaps(Range other) const { return !clippedTo(other).empty(); }

  constexpr Range clippedTo(Range other) const {
    const Address from = std::max(start, other.start);
    return {from, std::max(from, std::min(end, other.end))};
  }
};

inline constexpr Range kAllAddresses{{0}, {~uint64_t{0}}};

std::string hex(uint64_t value);
inline std::string hex(Address address) { return hex(address.value); }

}  // namespace memwalk
