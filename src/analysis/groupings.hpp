#pragma once

#include "analysis/analysis.hpp"
#include "report/rows.hpp"

namespace memwalk {

// The ways to group used blocks, as --by spells them.
std::vector<std::string> groupingNames();

struct Grouping {
  std::vector<Group> groups;  // the most bytes first. They add up to the heap's `used`.
  std::optional<std::vector<RetainerRow>> retainers;
  std::optional<std::vector<Group>> mappings;
  Caveats caveats;
  // The key of a block's group.
  std::function<std::string(const Block&)> keyOf;
};

// Whether it follows pointers, and so needs all the roots.
bool followsPointers(std::string_view by);

// `by` is one of groupingNames().
Grouping groupBlocks(const Analysis& analysis, std::string_view by);

// The first bytes of the block at `address`, with all but printable ASCII escaped. If the target
// lacks any of them, it is "(could not be read)".
std::string sampleContents(const Analysis& analysis, Address address);

}  // namespace memwalk
