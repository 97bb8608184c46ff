#pragma once

#include <deque>
#include <unordered_map>

#include "base/caveats.hpp"
#include "base/range_lookup.hpp"
#include "debuginfo/dwarf/module_types.hpp"
#include "debuginfo/symbolizer.hpp"

namespace memwalk::dwarf {

struct DebugModule {
  const Module& module;
  uint64_t bias;  // what loading added to the addresses in its DWARF
  ModuleTypes types;

  DebugModule(const Module& of, uint64_t dwarfBias, DwarfIndex index, TypeStore& store)
      : module(of), bias(of.bias + dwarfBias), types(std::move(index), store) {}

  Entry functionAt(Address code) const { return types.index().functionAt(code - bias); }
};

// The modules of a program that have debug information, and the types that its words lead to.
class DebugProgram {
 public:
  // Reads the debug information. Both must outlive it.
  DebugProgram(const Program& program, Symbolizer& symbolizer);

  const Program& program() const { return program_; }
  Symbolizer& symbolizer() const { return symbolizer_; }
  // The main program comes first.
  std::deque<DebugModule>& modules() { return modules_; }
  bool lacksDebugInfo(std::string_view moduleName) const;
  const Caveats& caveats() const { return caveats_; }

  bool isInModule(Address address) const { return lookup_.find(address) != RangeLookup::kNone; }
  DebugModule* moduleAt(Address address);

  struct Class {
    const DataType* type = nullptr;  // of the whole object; null if that has no DWARF
    uint64_t offset = 0;             // of the vtable's pointer in it
  };
  // Takes any word, and gives nothing unless it points to a vtable that has a symbol.
  std::optional<Class> classOf(Address vtable);
  // These give null if the answer is not known.
  const DataType* typeOfTraitObject(Address vtable);
  // The class that declares the function at `code`.
  const DataType* classOfMethod(Address code);
  // Structs, unions or a typedef. See ModuleTypes::findDefinitions.
  std::vector<const DataType*> findTypes(std::string_view name, const Entry& near = {});

 private:
  std::optional<Class> readClass(Address vtable);
  const DataType* findClass(DebugModule& module, const std::string& name, Range vtable);

  const Program& program_;
  Symbolizer& symbolizer_;
  TypeStore store_;
  std::deque<DebugModule> modules_;
  std::vector<std::string_view> lacking_;
  Caveats caveats_;
  RangeLookup lookup_;  // of all modules
  std::unordered_map<uint64_t, std::optional<Class>> classes_;
  std::unordered_map<uint64_t, const DataType*> byMethod_;
  std::unordered_map<uint64_t, const DataType*> byVtable_;
};

}  // namespace memwalk::dwarf
