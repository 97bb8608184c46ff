#pragma once

#include <vector>

#include "target/arch.hpp"
#include "target/memory.hpp"

namespace memwalk {

// The places in `code` where an instruction names an address in `data`, ascending. The search looks
// for the operand without decoding instructions, so a chance match is possible, though rare for a
// small `data`.
std::vector<Address> findReferences(const Arch& arch, const Memory& memory, Range code, Range data);

}  // namespace memwalk
