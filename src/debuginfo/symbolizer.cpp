#include "debuginfo/symbolizer.hpp"

#include "debuginfo/demangle.hpp"
#include "debuginfo/module_file.hpp"

namespace memwalk {

ModuleSymbols& Symbolizer::symbolsOf(const Module& module) {
  if (const auto known = symbols_.find(&module); known != symbols_.end()) return known->second;
  return symbols_
      .try_emplace(&module, openModuleFile(program_, module), std::string(module.path()),
                   program_.target.root, module.bias)
      .first->second;
}

std::vector<Frame> Symbolizer::framesAt(Address code) {
  Frame place{.address = code};
  const Module* module = program_.codeModuleAt(code);
  if (module == nullptr) return {place};
  place.module = module->name();
  place.modulePath = module->path();
  place.offset = code.value - module->bias;
  return symbolsOf(*module).framesAt(place);
}

// A process can have more modules than we may have open files.
ModuleSymbols::DebugInfo Symbolizer::debugInfoOf(const Module& module) {
  const bool wasOpen = symbols_.contains(&module);
  ModuleSymbols::DebugInfo info = symbolsOf(module).debugInfo();
  if (!wasOpen && info.units.list.empty()) symbols_.erase(&module);
  return info;
}

std::optional<Variable> Symbolizer::variableAt(const Module& module, Address address) {
  const Symbol* symbol = symbolsOf(module).variableAt(address - module.bias);
  if (symbol == nullptr) return std::nullopt;
  return Variable{Range::sized(symbol->range.start + module.bias, symbol->range.size()),
                  tidied(demangled(std::string(symbol->name)))};
}

}  // namespace memwalk
