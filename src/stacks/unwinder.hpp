#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/frame.hpp"
#include "stacks/jit_code.hpp"
#include "stacks/local_arrays.hpp"
#include "symbols/module.hpp"

namespace memwalk {

struct Variable {
  Range range;
  std::string_view symbol;  // lasts as long as the Unwinder
};

// A frame's registers, as they were when it made its call.
struct FrameState {
  Address code;
  Address stackPointer;
  Address framePointer;
  std::vector<uint64_t> preserved;  // those that calls preserve, as far as they are known
};

// Walks and names stacks by the modules' call-frame information, which stripping leaves. A module's
// file is used if it is the very build, and otherwise what the target has of it in memory.
class Unwinder {
 public:
  // Both must outlive it.
  Unwinder(const Target& target, const Memory& memory);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  // Innermost first. The address of a caller lies inside its call instruction.
  // `code` lets it pass through JIT code that keeps no frame pointer.
  std::vector<Address> unwind(const Thread& thread, const JitCode& code = {});
  // Innermost first, up to and with the first for which `goesOn` is false.
  std::vector<FrameState> frames(const Thread& thread,
                                 const std::function<bool(const FrameState&)>& goesOn);
  // From the DWARF in its module's own file. No debug file is sought, as that may ask a server.
  std::vector<Range> localArrays(const FrameState& frame, Address callersStackPointer);
  Frame describe(Address address);
  // Those that have a symbol, in address order and disjoint.
  std::vector<Variable> variablesOf(const Module& module);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memwalk
