#pragma once

#include <span>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"
#include "target/arch.hpp"

namespace memwalk {

// Lock-free containers keep a counter above these, NaN-boxing a type, and arm64 a tag.
inline constexpr uint64_t kAddressBits = Arch::kAddressMask;
constexpr bool isTagged(Address word) { return word.value > kAddressBits; }
constexpr Address withoutTag(Address word) { return {word.value & kAddressBits}; }

// Room past the last result that a filter may scribble on.
inline constexpr size_t kFilterOverrun = 16;

// Where a filter puts what it finds.
struct FilterOutput {
  Address* words;
  size_t* ends;                        // how many there are after each piece
  const std::byte** places = nullptr;  // where each word lies, if that is wanted
};

// Finds those words of `pieces` that are in `bounds`, or are aligned and would be without their
// tag. Most words are not, and which are is unpredictable, so this is where vector instructions
// pay.
using WordFilter = void (*)(std::span<const Bytes> pieces, Range bounds, FilterOutput out);

// Those that this processor can run, the fastest last.
std::vector<WordFilter> wordFilters(unsigned wordBytes);

}  // namespace memwalk
