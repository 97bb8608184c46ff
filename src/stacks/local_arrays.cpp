#include "stacks/local_arrays.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>

namespace memwalk {
namespace {

using ScopeList = std::unique_ptr<Dwarf_Die, void (*)(void*)>;

std::optional<Dwarf_Op> soleOperation(Dwarf_Die* entry, unsigned name, uint64_t code) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(entry, name, &attribute), code, &operations, &count, 1) !=
          1 ||
      count != 1)
    return std::nullopt;
  return *operations;
}

std::optional<Address> frameBaseOf(Dwarf_Die* function, uint64_t code, const FrameBases& bases,
                                   unsigned wordBytes) {
  const std::optional<Dwarf_Op> base = soleOperation(function, DW_AT_frame_base, code);
  if (!base) return std::nullopt;
  if (base->atom == DW_OP_call_frame_cfa) return bases.callersStackPointer;
  // x86-64's numbers for them, as clang gives it.
  if (wordBytes == 8 && base->atom == DW_OP_reg6) return bases.framePointer;
  if (wordBytes == 8 && base->atom == DW_OP_reg7) return bases.stackPointer;
  return std::nullopt;
}

bool readPlainType(Dwarf_Die* entry, Dwarf_Die& type) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &type) != nullptr &&
         dwarf_peel_type(&type, &type) == 0;
}

std::optional<Range> asLocalArray(Dwarf_Die* variable, uint64_t code, Address frameBase,
                                  unsigned wordBytes) {
  Dwarf_Die array;
  Dwarf_Die element;
  Dwarf_Word bytes = 0;
  Dwarf_Word encoding = 0;
  Dwarf_Attribute attribute;
  if (dwarf_tag(variable) != DW_TAG_variable || !readPlainType(variable, array) ||
      dwarf_tag(&array) != DW_TAG_array_type || dwarf_aggregate_size(&array, &bytes) != 0 ||
      !readPlainType(&array, element) || dwarf_tag(&element) != DW_TAG_base_type ||
      dwarf_formudata(dwarf_attr(&element, DW_AT_encoding, &attribute), &encoding) != 0) {
    return std::nullopt;
  }
  const auto elementBytes = static_cast<unsigned>(dwarf_bytesize(&element));
  const std::optional<Dwarf_Op> place = soleOperation(variable, DW_AT_location, code);
  if (!place || place->atom != DW_OP_fbreg ||
      (elementBytes >= wordBytes && encoding != DW_ATE_float))
    return std::nullopt;
  return Range::sized(frameBase + place->number, bytes);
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

}  // namespace

std::vector<Range> findLocalArrays(Dwarf* dwarf, uint64_t code, const FrameBases& bases,
                                   unsigned wordBytes) {
  Dwarf_Die unit;
  Dwarf_Die* found = nullptr;
  if (!findUnit(dwarf, code, unit) || dwarf_getscopes(&unit, code, &found) <= 0) return {};
  const ScopeList innermost(found, std::free);
  // That list goes on where an inlined function was written. This one goes on where it was called.
  const int count = dwarf_getscopes_die(innermost.get(), &found);
  if (count <= 0) return {};
  const ScopeList owner(found, std::free);
  const std::span scopes(found, count);
  const auto function = std::ranges::find_if(
      scopes, [](Dwarf_Die& scope) { return dwarf_tag(&scope) == DW_TAG_subprogram; });
  const std::optional<Address> base =
      function != scopes.end() ? frameBaseOf(&*function, code, bases, wordBytes) : std::nullopt;
  if (!base) return {};

  std::vector<Range> arrays;
  for (Dwarf_Die& scope : std::span(scopes.begin(), function + 1)) {
    Dwarf_Die child;
    for (int more = dwarf_child(&scope, &child); more == 0;
         more = dwarf_siblingof(&child, &child)) {
      if (const auto array = asLocalArray(&child, code, *base, wordBytes)) arrays.push_back(*array);
    }
  }
  return arrays;
}

}  // namespace memwalk
