#include "debuginfo/module_symbols.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/range_set.hpp"
#include "base/text.hpp"
#include "debuginfo/debug_files.hpp"
#include "debuginfo/demangle.hpp"
#include "target/region.hpp"

namespace memwalk {
namespace {

using Session = std::unique_ptr<Dwfl, void (*)(Dwfl*)>;

constexpr Dwfl_Callbacks kFinders = {.find_elf = dwfl_build_id_find_elf,
                                     .find_debuginfo = findDebugFile};

// In address order. Of several names for one thing, the shortest is the one that programs use.
std::vector<Symbol> listSymbols(Dwfl_Module* module, unsigned type, uint64_t bias) {
  std::vector<Symbol> symbols;
  for (int i = 1, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* const name =
        dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != type || symbol.st_shndx == SHN_UNDEF ||
        symbol.st_size == 0)
      continue;
    std::string_view versioned = name;
    symbols.push_back({Range::sized({address - bias}, symbol.st_size), takeUntil(versioned, '@')});
  }
  std::ranges::sort(symbols, {}, [](const Symbol& each) {
    return std::tuple(each.range.start, each.name.size(), each.name);
  });
  Address end;
  std::erase_if(symbols, [&](const Symbol& each) {
    if (each.range.start < end) return true;
    end = each.range.end;
    return false;
  });
  return symbols;
}

// Entries by the code that they describe. libdw's own search visits every entry for each address.
class EntriesByCode {
 public:
  void add(Dwarf_Die entry) {
    Entry(entry).forEachRange(
        [&](Range range) { byEnd_.try_emplace(range.end, range.start, entry); });
  }
  std::optional<Dwarf_Die> find(Address address) const {
    const auto found = byEnd_.upper_bound(address);
    if (found == byEnd_.end() || address < found->second.first) return std::nullopt;
    return found->second.second;
  }

 private:
  std::map<Address, std::pair<Address, Dwarf_Die>> byEnd_;
};

EntriesByCode indexFunctions(Dwarf_Die& unit) {
  EntriesByCode functions;
  const auto add = [](Dwarf_Die* function, void* index) -> int {
    static_cast<EntriesByCode*>(index)->add(*function);
    return DWARF_CB_OK;
  };
  dwarf_getfuncs(&unit, add, &functions, 0);
  return functions;
}

// Outermost first.
std::vector<Dwarf_Die> inlinedCallsAt(Dwarf_Die scope, Address address) {
  std::vector<Dwarf_Die> calls;
  for (bool more = dwarf_child(&scope, &scope) == 0; more;) {
    if (dwarf_haspc(&scope, address.value) <= 0) {
      more = dwarf_siblingof(&scope, &scope) == 0;
      continue;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
    more = dwarf_child(&scope, &scope) == 0;
  }
  return calls;
}

void setPlace(Frame& frame, Dwarf_Die& unit, const char* file, uint64_t line) {
  if (file == nullptr || line == 0) return;
  const std::string_view folder = Entry(unit).text(DW_AT_comp_dir);
  const bool isRelative = *file != '/' && folder.starts_with('/');
  frame.file = isRelative ? fmt::format("{}/{}", folder, file) : file;
  frame.line = line;
}

void setPlaceOfCall(Frame& frame, Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  setPlace(frame, unit,
           dwarf_filesrc(files, Entry(call).number(DW_AT_call_file).value_or(0), nullptr, nullptr),
           Entry(call).number(DW_AT_call_line).value_or(0));
}

void setFunction(Frame& frame, std::string_view symbol) {
  frame.symbol = symbol;
  frame.function = demangled(std::string(symbol));
}

// It has no symbol. Valgrind's suppressions know it by its bare name.
void setInlinedFunction(Frame& frame, Dwarf_Die& call) {
  frame.inlined = true;
  if (const std::string_view name = Entry(call).name(); !name.empty()) setFunction(frame, name);
  if (const std::string_view mangled = Entry(call).linkageName(); !mangled.empty())
    frame.function = demangled(std::string(mangled));
}

}  // namespace

struct ModuleSymbols::State {
  std::string path;
  DebugFileSearch search;
  uint64_t loadBias;
  Session session{dwfl_begin(&kFinders), dwfl_end};
  Dwfl_Module* module = nullptr;
  std::optional<std::vector<Symbol>> functions;
  std::optional<std::vector<Symbol>> variables;
  std::optional<EntriesByCode> units;  // Clang writes no table of its units' addresses
  std::map<Dwarf_Off, EntriesByCode> functionsByUnit;
  Dwarf_Addr dwarfBias = 0;

  Dwarf* openDwarf() {
    // libc's lines and types help nobody, and take a tenth of a second to unpack.
    const Region mapping{.name = path};
    if (module == nullptr || mapping.isOfLibc() || mapping.isOfLoader()) return nullptr;
    return safeDwarfOf(module, dwarfBias);
  }

  void indexUnits() {
    units.emplace();
    Dwarf* const dwarf = openDwarf();
    Dwarf_Die entry;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
      units->add(entry);
    }
  }

  std::vector<Dwarf_Die> callsAt(Dwarf_Die& unit, Address address) {
    const auto [entries, isNew] = functionsByUnit.try_emplace(dwarf_dieoffset(&unit));
    if (isNew) entries->second = indexFunctions(unit);
    const std::optional<Dwarf_Die> function = entries->second.find(address);
    return function ? inlinedCallsAt(*function, address) : std::vector<Dwarf_Die>();
  }
};

ModuleSymbols::ModuleSymbols(const File& file, std::string path, std::string root, uint64_t bias)
    : state_(new State{std::move(path), {std::move(root)}, bias}) {
  State& state = *state_;
  const int descriptor = state.search.handOver(File(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0)));
  if (descriptor < 0) return;
  const char* const name = state.path.c_str();
  state.module = dwfl_report_elf(state.session.get(), name, name, descriptor, bias, true);
  if (state.module == nullptr) {
    const File unused(descriptor);
    return;
  }
  dwfl_report_end(state.session.get(), nullptr, nullptr);
  void** userData = nullptr;
  dwfl_module_info(state.module, &userData, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *userData = &state.search;
}

ModuleSymbols::~ModuleSymbols() = default;

const Symbol* ModuleSymbols::functionAt(Address offset) {
  if (!state_->functions)
    state_->functions = listSymbols(state_->module, STT_FUNC, state_->loadBias);
  return containing(*state_->functions, offset);
}

const Symbol* ModuleSymbols::variableAt(Address offset) {
  if (!state_->variables)
    state_->variables = listSymbols(state_->module, STT_OBJECT, state_->loadBias);
  return containing(*state_->variables, offset);
}

ModuleSymbols::DebugInfo ModuleSymbols::debugInfo() {
  Dwarf* const dwarf = state_->openDwarf();
  return {listUnits(dwarf, state_->search.folders), state_->dwarfBias - state_->loadBias};
}

std::vector<Frame> ModuleSymbols::framesAt(const Frame& place) {
  if (!state_->units) state_->indexUnits();
  const Address offset{place.offset.value_or(0)};
  const Address address = offset + state_->loadBias - state_->dwarfBias;
  std::vector<Frame> frames = {place};
  if (std::optional<Dwarf_Die> unit = state_->units->find(address)) {
    Dwarf_Line* const row = dwarf_getsrc_die(&*unit, address.value);
    if (int line = 0; dwarf_lineno(row, &line) == 0)
      setPlace(frames.back(), *unit, dwarf_linesrc(row, nullptr, nullptr), line);
    for (auto calls = state_->callsAt(*unit, address); !calls.empty(); calls.pop_back()) {
      setInlinedFunction(frames.back(), calls.back());
      setPlaceOfCall(frames.emplace_back(place), *unit, calls.back());
    }
  }
  if (const Symbol* symbol = functionAt(offset)) setFunction(frames.back(), symbol->name);
  return frames;
}

}  // namespace memwalk
