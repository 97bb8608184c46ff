#pragma once

#include <vector>

#include "debuginfo/dwarf/entry.hpp"
#include "debuginfo/frame_state.hpp"
#include "target/arch.hpp"

namespace memwalk {

// A parameter or a local variable of a frame.
struct Local {
  Entry entry;
  Entry function;         // which may have been inlined
  unsigned inlinedDepth;  // how many calls lie between that and the frame's own function
  // Null if it is not in one piece in memory. `value` then has it, with zeros for what is unknown.
  Address address;
  std::vector<std::byte> value;
};

// Those that are in scope in `frame`, the outermost first. `function` is the frame's own, and
// `bias` what loading added to the addresses in its DWARF.
std::vector<Local> findLocals(const Entry& function, const FrameState& frame, uint64_t bias,
                              const Arch& arch, const Memory& memory);

}  // namespace memwalk
