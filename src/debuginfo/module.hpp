#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "debuginfo/exports.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"
#include "target/target.hpp"

namespace memwalk {

// An executable or library that the target has loaded. It points into its Target and its Memory.
struct Module {
  FileRegions regions;
  bool isMain = false;
  // From the program headers, if they can be read, at their addresses in the target.
  std::vector<ElfView::Segment> segments;
  uint64_t bias = 0;  // what loading added to the addresses in the file
  std::optional<Exports> exports;

  std::string_view path() const { return regions.front()->path(); }
  std::string_view name() const;
  Range range() const { return {regions.front()->range.start, regions.back()->range.end}; }
  std::optional<Range> segment(uint32_t type) const;
  // Its variables, .bss included.
  RangeSet data() const;
  std::optional<Range> exported(std::string_view symbol) const {
    return exports ? exports->find(symbol) : std::nullopt;
  }
};

// `memory` is the target's image, or that of the running process.
std::vector<Module> findModules(const Target& target, const Memory& memory);
// The kernel's own library, which has no file.
std::optional<Module> findVdso(const Target& target, const Memory& memory);

}  // namespace memwalk
