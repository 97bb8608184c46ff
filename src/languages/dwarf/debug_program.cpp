#include "languages/dwarf/debug_program.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>

#include "base/progress.hpp"
#include "base/units.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk::dwarf {
namespace {

// glibc's debug information is often installed, and names nothing of the program's. A runtime that
// has an object model of its own is better described by that.
bool isWorthReading(const Module& module) {
  constexpr std::array<std::string_view, 10> kOfGlibc = {
      "libm.so", "libm-",    "libmvec.", "libdl.",  "librt.",
      "libnss_", "libutil.", "libanl.",  "libnsl.", "libresolv."};
  const Region& region = *module.regions.front();
  return !region.isOfLibc() && !region.isOfLoader() && !module.exported("_PyRuntime") &&
         !module.exported("mono_jit_init") && !module.exported("gHotSpotVMStructs") &&
         std::ranges::none_of(kOfGlibc, [&](auto name) { return module.name().starts_with(name); });
}

// Less the spaces and the suffixes of numbers, in which spellings differ most.
std::string comparable(std::string_view name) {
  std::string text;
  for (const char each : shortName(name, SourceLanguage::Cxx)) {
    const bool followsDigit =
        !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
    if (each != ' ' &&
        (!followsDigit || std::string_view("uUlL").find(each) == std::string_view::npos))
      text += each;
  }
  return text;
}

}  // namespace

DebugProgram::DebugProgram(const Program& program, Symbolizer& symbolizer)
    : program_(program),
      symbolizer_(symbolizer),
      store_{program.memory.wordBytes()},
      lookup_(program.lookUpModules()) {
  Progress::begin("reading debug information");
  for (const bool isMain : {true, false}) {
    for (const Module& module : program.modules) {
      if (module.isMain != isMain || !isWorthReading(module)) continue;
      ModuleSymbols::DebugInfo info = symbolizer.debugInfoOf(module);
      if (const std::vector<std::string>& missing = info.units.missingFiles; !missing.empty()) {
        caveats_.warn(fmt::format(
            "{} has split debug information, and {} of it cannot be read, such as {}. Put the .dwo "
            "files beside it, or where it was compiled, to name its types and fields.",
            module.name(), counted(missing.size(), "file"), missing.front()));
      }
      if (DwarfIndex index(std::move(info.units.list));
          !index.hasStructs() && index.variables().empty()) {
        lacking_.push_back(module.name());
      } else {
        modules_.emplace_back(module, info.bias, std::move(index), store_);
      }
    }
  }
}

bool DebugProgram::lacksDebugInfo(std::string_view moduleName) const {
  return std::ranges::count(lacking_, moduleName) != 0;
}

DebugModule* DebugProgram::moduleAt(Address address) {
  const auto found = std::ranges::find_if(
      modules_, [&](const DebugModule& each) { return each.module.range().contains(address); });
  return found != modules_.end() ? &*found : nullptr;
}

std::optional<DebugProgram::Class> DebugProgram::classOf(Address vtable) {
  if (!isInModule(vtable) || !vtable.isAligned(store_.wordBytes)) return std::nullopt;
  const auto [known, isNew] = classes_.try_emplace(vtable.value);
  if (isNew) known->second = readClass(vtable);
  return known->second;
}

std::optional<DebugProgram::Class> DebugProgram::readClass(Address vtable) {
  constexpr std::string_view kPrefix = "vtable for ";
  const unsigned word = store_.wordBytes;
  const Module* const module = program_.codeModuleAt(vtable);
  // A class with no virtual function of its own points just past its table.
  const std::optional<Variable> symbol =
      module != nullptr ? symbolizer_.variableAt(*module, vtable - word) : std::nullopt;
  if (!symbol || !symbol->name.starts_with(kPrefix)) return std::nullopt;
  const uint64_t toTop = program_.memory.word(vtable - 2 * word);
  DebugModule* const described = moduleAt(vtable);
  return Class{described != nullptr
                   ? findClass(*described, symbol->name.substr(kPrefix.size()), symbol->range)
                   : nullptr,
               word == 8 ? -toTop : -static_cast<uint32_t>(toTop)};
}

// DWARF and the demangler spell a template's arguments differently. One of its virtual functions
// has both spellings, unless the class is local to its file.
const DataType* DebugProgram::findClass(DebugModule& module, const std::string& name,
                                        Range vtable) {
  constexpr uint64_t kMostTried = 64;
  if (const DataType* type = module.types.findDefinition(name)) return type;
  const std::string wanted = tidied(name);
  const unsigned word = store_.wordBytes;
  for (uint64_t slot = 2; slot < std::min(vtable.size() / word, kMostTried); ++slot) {
    const Address code = program_.memory.pointer(vtable.start + slot * word);
    const std::string method =
        tidied(demangled(std::string(module.functionAt(code).linkageName())));
    const DataType* const type = classOfMethod(code);
    if (type != nullptr && (method == wanted || method.starts_with(wanted + "::") ||
                            (method.empty() && comparable(type->name) == comparable(name))))
      return type;
  }
  return nullptr;
}

const DataType* DebugProgram::classOfMethod(Address code) {
  const auto [known, isNew] = byMethod_.try_emplace(code.value);
  if (DebugModule* const module = isNew ? moduleAt(code) : nullptr) {
    const DataType& type =
        module->types.typeOf(module->types.index().scopeOf(module->functionAt(code)));
    if (type.isAggregate()) known->second = &type;
  }
  return known->second;
}

const DataType* DebugProgram::typeOfTraitObject(Address vtable) {
  const auto [known, isNew] = byVtable_.try_emplace(vtable.value);
  if (DebugModule* const module = isNew ? moduleAt(vtable) : nullptr) {
    const Entry table = module->types.index().variableAt(vtable.value - module->bias).type();
    const DataType& type = module->types.typeOf(table.reference(DW_AT_containing_type));
    // The compiler merges the vtables of types that behave alike, and then their sizes agree too.
    if (type.bytes != 0 && type.bytes == program_.memory.word(vtable + store_.wordBytes))
      known->second = &type;
  }
  return known->second;
}

std::vector<const DataType*> DebugProgram::findTypes(std::string_view name, const Entry& near) {
  for (DebugModule& module : modules_) {
    if (auto types = module.types.findDefinitions(name, near); !types.empty()) return types;
    if (const Entry alias = module.types.index().findTypedef(name))
      return {&module.types.typeOf(alias)};
  }
  // Reports show Rust's types without their modules.
  return withoutScopes(name) == name ? findTypes("::" + std::string(name), near)
                                     : std::vector<const DataType*>();
}

}  // namespace memwalk::dwarf
