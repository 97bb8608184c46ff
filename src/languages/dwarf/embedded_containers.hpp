#pragma once

#include "languages/dwarf/container.hpp"

namespace memwalk::dwarf {

// The containers that have their contents in themselves. Each function gives null if that has no
// pointers.

std::unique_ptr<Container> makeEmbeddedArray(const DataType& array, Layouts& layouts);

// One of several values, by a tag: a Rust enum, std::optional or std::variant.
struct TaggedCase {
  std::optional<uint64_t> tag;  // unset for the one that all other values stand for
  std::string_view name;
  std::vector<Layout::Part> parts;
};
std::unique_ptr<Container> makeTaggedUnion(IntegerField tag, std::vector<TaggedCase> cases,
                                           Layouts& layouts);

// Those of `type` and of its bases.
std::unique_ptr<Container> makeVirtualBases(const DataType& type, Layouts& layouts);

// Whatever `layout` leads to is only Certainty::Doubtful.
std::unique_ptr<Container> makeDoubtful(const Layout& layout);

}  // namespace memwalk::dwarf
