#pragma once

#include "debuginfo/module.hpp"
#include "target/target.hpp"

namespace memwalk {

// A target, a way to read its memory, and the modules that it has loaded. Whatever needs the
// modules takes one of these, so that they are found once.
struct Program {
  // Both must outlive it.
  Program(const Target& of, const Memory& through);

  const Target& target;
  const Memory& memory;  // the target's image if it has one, else the running process
  std::vector<Module> modules;
  std::optional<Module> vdso;  // the kernel's own library, which has no file

  // The first module that defines `symbol`, or whose file's name begins with `filePrefix`: a core
  // without its files has no symbols. These give null if there is none.
  const Module* findModule(std::string_view symbol, std::string_view filePrefix = {}) const;
  const Module* mainModule() const;
  // The one whose mappings or variables include `address`.
  const Module* moduleAt(Address address) const;
  // The one whose mappings include `address`, the vDSO too.
  const Module* codeModuleAt(Address address) const;
  // For asking of many addresses whether any module's mappings include them.
  RangeLookup lookUpModules() const;
};

}  // namespace memwalk
