#pragma once

#include "heap/block_index.hpp"
#include "languages/dwarf/layouts.hpp"

namespace memwalk::dwarf {

// The members of the object at `address`, in a `block` that has `layout`.
std::vector<ObjectField> listFields(const Block& block, Address address, const Layout& layout,
                                    Layouts& layouts, bool withValues);

}  // namespace memwalk::dwarf
