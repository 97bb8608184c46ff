#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "heap/heap.hpp"

namespace memwalk {

inline constexpr std::string_view kThreadStacks = "thread stacks";
inline constexpr std::string_view kUnjoinedStacks = "unjoined threads' stacks";

struct Owner {
  std::string name;
  std::string_view kind;         // as in reports: see docs/json.md
  std::optional<uint32_t> zone;  // if it is a heap
};

// The part of one region that has one owner.
struct Holding {
  Range range;
  const Region* region;
  size_t owner;
};

// Every mapped byte, with its one owner. It points into its Target.
struct Ownership {
  std::vector<Owner> owners;
  std::vector<Holding> holdings;  // in address order
};

// Without `heap`, anonymous memory is just that, and not unknown.
Ownership findOwners(const Program& program, const Heap* heap);

// For a process whose memory cannot be read: only the names of the regions count.
Ownership findOwnersByName(const Target& target);

}  // namespace memwalk
