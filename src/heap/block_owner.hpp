#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"

namespace memwalk {

// The contexts or pools of a region allocator that have one path of names, such as
// CacheMemoryContext > CachedPlanSource. The allocator's own records say which blocks they own, so
// the owner is those blocks' holder whatever else points at them. It also owns the blocks of each
// zone that names it as its `owner`.
struct BlockOwner {
  std::string name;
  std::string path;                // its ancestors' names, and then its own
  std::optional<uint32_t> parent;  // comes before it
  std::string recordType;          // empty if it is not known
  std::string_view remedy;         // what to change if it holds too much

  // An address in each block. There is one record for each context or pool.
  std::vector<Address> records;
  std::vector<Address> parts;
};

}  // namespace memwalk
