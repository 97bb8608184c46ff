#include "debuginfo/module.hpp"

#include <elf.h>

#include <array>

#include "base/text.hpp"

namespace memwalk {
namespace {

void readSegments(const Memory& memory, uint64_t pageBytes, Module& module) {
  std::array<std::byte, kElfHeadBytes> header{};
  memory.read(module.range().start, header);
  const std::optional<ElfView> elf = ElfView::parse(header);
  if (!elf) return;
  const auto first = std::find_if(elf->segments.begin(), elf->segments.end(),
                                  [](const auto& segment) { return segment.type == PT_LOAD; });
  if (first == elf->segments.end()) return;
  module.bias = module.range().start - first->range.start.alignedDown(pageBytes);
  for (ElfView::Segment segment : elf->segments) {
    segment.range = Range::sized(segment.range.start + module.bias, segment.range.size());
    module.segments.push_back(segment);
  }
  module.exports.emplace(memory, module.segment(PT_DYNAMIC).value_or(Range()), module.range(),
                         module.bias);
}

}  // namespace

std::string_view Module::name() const { return baseName(path()); }

std::optional<Range> Module::segment(uint32_t type) const {
  for (const ElfView::Segment& candidate : segments) {
    if (candidate.type == type) return candidate.range;
  }
  return std::nullopt;
}

RangeSet Module::data() const {
  std::vector<Range> ranges;
  for (const ElfView::Segment& load : segments) {
    if (load.type == PT_LOAD && (load.flags & PF_W) != 0) ranges.push_back(load.range);
  }
  return RangeSet(std::move(ranges));
}

std::optional<Module> findVdso(const Target& target, const Memory& memory) {
  const Region* region = target.regionAt(target.vdso);
  if (region == nullptr) return std::nullopt;
  Module module{.regions = {region}};
  readSegments(memory, target.pageBytes, module);
  return module;
}

std::vector<Module> findModules(const Target& target, const Memory& memory) {
  std::vector<Module> modules;
  for (FileRegions& regions : groupByFile(target.regions)) {
    const bool hasCode =
        std::any_of(regions.begin(), regions.end(), std::mem_fn(&Region::executable));
    // gcore does not say what is code. An ELF file mapped in one piece is being read, not run.
    if (!hasCode && (target.source != Target::Source::Core || regions.size() == 1)) continue;
    Module module{.regions = std::move(regions)};
    module.isMain = module.range().contains(target.entryPoint);
    readSegments(memory, target.pageBytes, module);
    if (hasCode || !module.segments.empty()) modules.push_back(std::move(module));
  }
  return modules;
}

}  // namespace memwalk
