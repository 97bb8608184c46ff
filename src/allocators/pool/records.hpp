#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/block_index.hpp"
#include "target/target.hpp"

namespace memwalk::pool {

// The pool metadata of one copy of libmemwalk-annotate.
struct Registry {
  Address address;
  uint64_t version;
};

struct Record {
  std::string name;
  bool collected;
  uint64_t redZone;
  uint64_t misuses;
  std::optional<PointerEncoding> encoding;
  Address chunks;  // these two are for ExtentReader::read
  Address ranges;
};

std::vector<Registry> findRegistries(const Target& target, const Memory& memory);
RangeSet mappingsOf(const Registry& registry, const Target& target);

// The oldest first. Sets `damage` if the list leads out of `mappings`, or in a circle.
std::vector<Record> readRecords(const Registry& registry, const Image& image,
                                const RangeSet& mappings, std::optional<Address>& damage);

}  // namespace memwalk::pool
