#pragma once

#include <map>
#include <optional>

#include "debuginfo/module_symbols.hpp"
#include "debuginfo/program.hpp"

namespace memwalk {

struct Variable {
  Range range;       // in the target
  std::string name;  // demangled
};

// Names the addresses of one program, by the symbols of the modules that they lie in.
class Symbolizer {
 public:
  // `program` must outlive it.
  explicit Symbolizer(const Program& program) : program_(program) {}

  // The functions that were inlined at `code`, innermost first, and then the one that they are in.
  // There is always that one, if only with its address.
  std::vector<Frame> framesAt(Address code);

  std::optional<Variable> variableAt(const Module& module, Address address);

  // It stays valid as long as the Symbolizer.
  ModuleSymbols::DebugInfo debugInfoOf(const Module& module);

 private:
  ModuleSymbols& symbolsOf(const Module& module);

  const Program& program_;
  std::map<const Module*, ModuleSymbols> symbols_;
};

}  // namespace memwalk
