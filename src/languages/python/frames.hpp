#pragma once

#include <map>
#include <vector>

#include "heap/path.hpp"
#include "languages/python/builtins.hpp"

namespace memwalk::python {

// A slot of a frame.
struct Slot {
  Address value;
  bool isCounted;  // from 3.14 a frame may borrow its references
  // Of a local variable, and null for a slot of the frame's stack.
  const Step* name = nullptr;
};

// Reads frames, and the names in their code. One thread uses it.
class FrameReader {
 public:
  explicit FrameReader(Builtins& builtins) : builtins_(builtins), layout_(builtins.layout()) {}

  // Those that are set. `frame` is a frame object up to 3.10, and an interpreter frame from 3.11.
  // The stack of one that `isRunning` is left out, as its depth is in a register. They last until
  // the next call, and their names as long as the reader.
  std::span<const Slot> slotsOf(Address frame, bool isRunning);

  // All that a running frame's stack has room for, so some are stale. `name` becomes the frame's.
  std::vector<Address> stackOf(Address frame, Step& name);

  // Of the frame's variables, in order: the arguments first, and the closure's last. One that is no
  // identifier is empty.
  const std::vector<std::string>& localNamesOf(Address code);

 private:
  uint64_t offsetOfInstruction(Address frame, Address code) const;
  std::optional<uint64_t> countSlots(Address frame, size_t locals) const;
  Address codeOf(Address frame);
  Step nameOfFrame(Address code, uint64_t instruction);
  const std::vector<Step>& stepsAt(Address code, uint64_t instruction);

  Builtins& builtins_;
  const Layout& layout_;
  std::map<Address, std::vector<std::string>> names_;
  std::map<std::pair<Address, uint64_t>, std::vector<Step>> steps_;
  std::vector<Slot> slots_;
};

}  // namespace memwalk::python
