#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "debuginfo/frame_state.hpp"
#include "debuginfo/jit_code.hpp"
#include "debuginfo/program.hpp"

namespace memwalk {

// Walks stacks by the modules' call-frame information, which stripping leaves.
class Unwinder {
 public:
  // `program` must outlive it.
  explicit Unwinder(const Program& program);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  // Innermost first. The address of a caller lies inside its call instruction.
  // `code` lets it pass through JIT code that keeps no frame pointer.
  std::vector<Address> unwind(const Thread& thread, const JitCode& code = {});
  // Innermost first, up to and with the first for which `goesOn` is false.
  std::vector<FrameState> frames(const Thread& thread,
                                 const std::function<bool(const FrameState&)>& goesOn);
  // The frame's arrays of characters, narrow integers or floating-point numbers, from the DWARF in
  // its module's own file. No debug file is sought, as that may ask a server.
  std::vector<Range> localArrays(const FrameState& frame);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memwalk
