#pragma once

#include <memory>
#include <vector>

#include "base/cpu.hpp"
#include "base/mapping.hpp"
#include "base/range_lookup.hpp"
#include "base/range_set.hpp"
#include "target/memory.hpp"
#include "target/region.hpp"

namespace memwalk {

// Target bytes that lie side by side in our memory too.
struct Extent {
  Range range;
  const std::byte* data = nullptr;
  // The bytes come from a file that the target mapped, and it never wrote them.
  bool fromFile = false;

  const std::byte* at(Address address) const { return data + (address - range.start); }
  Bytes bytes(Range wanted) const {
    const Range part = wanted.clippedTo(range);
    return part.empty() ? Bytes() : Bytes(at(part.start), part.size());
  }
};

// Memory that the target had, and may have written, but that we lack.
struct Gap {
  enum class Reason {
    Truncated,             // the core file ends before it
    NotDumped,             // the core leaves it out
    UntouchedOrNotDumped,  // a kernel core shows both the same way
    ReadFailed,
    SharedNotResident,  // reading it would have faulted it into the target
    Redacted,           // MADV_DONTDUMP memory, without which a snapshot's heap reads differently
  };
  Range range;
  Reason reason;
};

// The target's memory at one instant. Each address is in an extent, or is known to be zero
// (pages that were never touched take no room here), or is unknown.
class Image final : public Memory {
 public:
  struct Parts {
    std::vector<Extent> extents;  // where they overlap, what the target wrote wins
    std::vector<Range> zeros;     // may overlap the extents and gaps, which win
    std::vector<Gap> gaps;
    std::vector<Mapping> storage;  // what the extents point into

    // For a source that lists every touched page: marks the rest of anonymous memory as zeros.
    void addUntouched(const std::vector<Region>& regions);
  };

  Image(unsigned wordBytes, Parts parts);

  // A copy in which `replacements` stand in for the bytes at their addresses. `storage` is what
  // they point into.
  Image withExtents(std::vector<Extent> replacements, Mapping storage) const;
  // Marks memory whose extents lack some of what the target had there.
  void addGaps(const RangeSet& ranges, Gap::Reason reason);

  bool read(Address from, std::span<std::byte> into) const override;

  // As Memory::word, but fast enough to follow a list of millions.
  uint64_t word(Address at) const {
    const Extent* extent = extentAt(at);
    const bool whole = extent != nullptr && extent->range.end - at >= wordBytes();
    return whole ? loadWord(extent->at(at), wordBytes()) : Memory::word(at);
  }
  Address pointer(Address at) const { return {word(at)}; }

  const Extent* extentAt(Address address) const {
    const uint32_t position = lookup_.find(address);
    return position == RangeLookup::kNone ? nullptr : &extents_[position];
  }
  std::span<const Extent> extentsIn(Range range) const { return overlapping(extents_, range); }

  // The bytes at the start of `range`, as far as they lie side by side.
  Bytes view(Range range) const {
    const Extent* extent = extentAt(range.start);
    return extent != nullptr ? extent->bytes(range) : Bytes();
  }

  // Starts to load the cache line of `address`.
  void prefetch(Address address) const {
    if (const Extent* extent = extentAt(address)) prefetchLine(extent->at(address));
  }

  bool knows(Range range) const { return known_.contains(range); }
  // Everything but the extents that came from files.
  RangeSet written() const;
  const std::vector<Gap>& gaps() const { return gaps_; }

 private:
  std::vector<std::shared_ptr<const Mapping>> storage_;  // shared with copies
  std::vector<Extent> extents_;
  RangeLookup lookup_;
  RangeSet known_;
  std::vector<Gap> gaps_;
};

}  // namespace memwalk
