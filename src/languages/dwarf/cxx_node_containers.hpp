#pragma once

#include "languages/dwarf/container.hpp"

namespace memwalk::dwarf {

// The lists, trees, hash tables and deques of libstdc++ and libc++. Null for any other type.
std::unique_ptr<Container> makeCxxNodeContainer(const DataType& type, bool isOfLibcxx,
                                                Layouts& layouts);

}  // namespace memwalk::dwarf
