#pragma once

#include <map>

#include "languages/dwarf/debug_program.hpp"
#include "languages/dwarf/layout.hpp"
#include "languages/dwarf/type_hints.hpp"

namespace memwalk::dwarf {

// A user's hints, with their names looked up in one program.
class HintTable {
 public:
  struct MemberHint {
    uint64_t offset;
    std::vector<std::string> members;  // the way to it
    std::vector<Pointer::Choice> choices;
  };

  // `hints` may be null. One that names what the program lacks is left out, with a warning.
  HintTable(const TypeHints* hints, DebugProgram& program);

  const Caveats& caveats() const { return caveats_; }
  std::span<const MemberHint> membersOf(const DataType& type) const;
  // For every pointer to `type`.
  std::vector<Pointer::Choice> choicesFor(const DataType& type) const;

 private:
  void add(const TypeHints::Hint& hint, const DataType& owner, DebugProgram& program);

  std::map<const DataType*, std::vector<MemberHint>> byOwner_;
  std::map<const DataType*, std::vector<Pointer::Choice>> byTarget_;
  Caveats caveats_;
};

}  // namespace memwalk::dwarf
