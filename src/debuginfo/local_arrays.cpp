#include "debuginfo/local_arrays.hpp"

namespace memwalk {
namespace {

Entry plainTypeOf(const Entry& entry) {
  Dwarf_Die type;
  return dwarf_peel_type(entry.type().die(), &type) == 0 ? Entry(type) : Entry();
}

std::optional<Range> asPlainArray(const Local& local, unsigned wordBytes) {
  const Entry array = plainTypeOf(local.entry);
  const Entry element = plainTypeOf(array);
  Dwarf_Word bytes = 0;
  if (!local.address || array.tag() != DW_TAG_array_type || element.tag() != DW_TAG_base_type ||
      dwarf_aggregate_size(array.die(), &bytes) != 0 ||
      (element.number(DW_AT_byte_size) >= wordBytes &&
       element.number(DW_AT_encoding) != DW_ATE_float))
    return std::nullopt;
  return Range::sized(local.address, bytes);
}

bool findUnit(Dwarf* dwarf, uint64_t code, Dwarf_Die& unit) {
  if (dwarf_addrdie(dwarf, code, &unit) != nullptr) return true;
  // clang writes no table of addresses.
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, code) == 1) return true;
  }
  return false;
}

Entry findFunction(Dwarf* dwarf, uint64_t code) {
  struct Search {
    uint64_t code;
    Entry found;
  } search{code};
  const auto test = [](Dwarf_Die* function, void* state) -> int {
    Search& self = *static_cast<Search*>(state);
    if (dwarf_haspc(function, self.code) == 1) self.found = Entry(*function);
    return self.found ? DWARF_CB_ABORT : DWARF_CB_OK;
  };
  if (Dwarf_Die unit; findUnit(dwarf, code, unit)) dwarf_getfuncs(&unit, test, &search, 0);
  return search.found;
}

}  // namespace

std::vector<Range> findLocalArrays(Dwarf* dwarf, const FrameState& frame, uint64_t bias,
                                   const Arch& arch, const Memory& memory) {
  std::vector<Range> arrays;
  for (const Local& local :
       findLocals(findFunction(dwarf, frame.code.value - bias), frame, bias, arch, memory)) {
    if (const std::optional<Range> array = asPlainArray(local, arch.wordBytes))
      arrays.push_back(*array);
  }
  return arrays;
}

}  // namespace memwalk
