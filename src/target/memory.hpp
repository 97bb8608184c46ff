#pragma once

#include <optional>

#include "base/address.hpp"
#include "base/bytes.hpp"

namespace memwalk {

// The target's memory, a few bytes at a time: for code that must work on a running process as well
// as on an Image, and need not be fast.
class Memory {
 public:
  explicit Memory(unsigned wordBytes) : wordBytes_(wordBytes) {}
  virtual ~Memory() = default;

  unsigned wordBytes() const { return wordBytes_; }

  // Fills `into`, with zeros where nothing is known. Returns whether all of it was known.
  virtual bool read(Address from, std::span<std::byte> into) const = 0;

  std::optional<uint64_t> integer(Address at, unsigned width) const {
    uint64_t value = 0;
    if (!read(at, std::as_writable_bytes(std::span(&value, 1)).first(width))) return std::nullopt;
    return value;
  }
  // These two give 0 for memory that cannot be read.
  uint64_t word(Address at) const { return integer(at, wordBytes_).value_or(0); }
  Address pointer(Address at) const { return {word(at)}; }

 protected:
  Memory(const Memory&) = default;
  Memory& operator=(const Memory&) = default;
  Memory(Memory&&) = default;
  Memory& operator=(Memory&&) = default;

 private:
  unsigned wordBytes_;
};

}  // namespace memwalk
