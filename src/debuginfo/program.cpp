#include "debuginfo/program.hpp"

namespace memwalk {

Program::Program(const Target& of, const Memory& through)
    : target(of), memory(through), modules(findModules(of, through)), vdso(findVdso(of, through)) {}

const Module* Program::findModule(std::string_view symbol, std::string_view filePrefix) const {
  for (const Module& module : modules) {
    if (!filePrefix.empty() && module.name().starts_with(filePrefix)) return &module;
    if (!symbol.empty() && module.exported(symbol)) return &module;
  }
  return nullptr;
}

const Module* Program::mainModule() const {
  for (const Module& module : modules) {
    if (module.isMain) return &module;
  }
  return nullptr;
}

const Module* Program::moduleAt(Address address) const {
  for (const Module& module : modules) {
    if (module.range().contains(address) || module.data().contains(Range::sized(address, 1)))
      return &module;
  }
  return nullptr;
}

RangeLookup Program::lookUpModules() const {
  std::vector<Range> ranges;
  ranges.reserve(modules.size());
  for (const Module& module : modules) ranges.push_back(module.range());
  const RangeSet disjoint(std::move(ranges));
  return RangeLookup({disjoint.begin(), disjoint.end()});
}

const Module* Program::codeModuleAt(Address address) const {
  for (const Module& module : modules) {
    if (module.range().contains(address)) return &module;
  }
  return vdso && vdso->range().contains(address) ? &*vdso : nullptr;
}

}  // namespace memwalk
