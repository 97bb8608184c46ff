#include "debuginfo/dwarf/units.hpp"

#include <filesystem>

#include "target/module_files.hpp"

namespace memwalk {
namespace {

// libdw opens whatever a unit names, be it a pipe or a device.
bool isSafeToSeek(std::string_view file, const Entry& unit, std::span<const std::string> folders) {
  const auto isHarmless = [](const std::filesystem::path& path) {
    std::error_code ignored;
    return !exists(path, ignored) || openRegular(path);
  };
  return std::ranges::all_of(folders, [&](const std::filesystem::path& folder) {
    return isHarmless(folder / file) && isHarmless(folder / unit.text(DW_AT_comp_dir) / file);
  });
}

void addUnits(Dwarf* dwarf, std::span<const std::string> folders, DwarfUnits& units) {
  Dwarf_Die die;
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &die, nullptr) == 0;) {
    const Entry unit(die);
    std::string_view file = unit.text(DW_AT_dwo_name);
    if (file.empty()) file = unit.text(DW_AT_GNU_dwo_name);
    if (file.empty()) {
      units.list.push_back(unit);
      continue;
    }
    Dwarf_Die split{};
    if (isSafeToSeek(file, unit, folders))
      dwarf_cu_info(next, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    if (split.addr != nullptr) {
      units.list.emplace_back(split);
    } else {
      units.missingFiles.emplace_back(file);
    }
  }
}

}  // namespace

DwarfUnits listUnits(Dwarf* dwarf, std::span<const std::string> folders) {
  DwarfUnits units;
  addUnits(dwarf, folders, units);
  addUnits(dwarf_getalt(dwarf), folders, units);
  return units;
}

}  // namespace memwalk
