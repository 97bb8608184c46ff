#include "debuginfo/dwarf/entry.hpp"

namespace memwalk {
namespace {

std::string_view textOf(Dwarf_Attribute* attribute) {
  const char* const text = dwarf_formstring(attribute);
  return text != nullptr ? text : "";
}

Entry targetOf(Dwarf_Attribute* attribute) {
  Dwarf_Die target;
  return dwarf_formref_die(attribute, &target) != nullptr ? Entry(target) : Entry();
}

}  // namespace

std::string_view Entry::text(unsigned attribute) const {
  Dwarf_Attribute found;
  return textOf(dwarf_attr(die(), attribute, &found));
}

std::optional<uint64_t> Entry::number(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(die(), attribute, &found), &value) == 0 ? std::optional(value)
                                                                            : std::nullopt;
}

Entry Entry::reference(unsigned attribute) const {
  Dwarf_Attribute found;
  return targetOf(dwarf_attr(die(), attribute, &found));
}

std::string_view Entry::name() const {
  Dwarf_Attribute found;
  return textOf(dwarf_attr_integrate(die(), DW_AT_name, &found));
}

std::string_view Entry::linkageName() const {
  Dwarf_Attribute found;
  return textOf(dwarf_attr_integrate(die(), DW_AT_linkage_name, &found));
}

Entry Entry::type() const {
  Dwarf_Attribute found;
  return targetOf(dwarf_attr_integrate(die(), DW_AT_type, &found));
}

Entry Entry::declaration() const {
  constexpr int kMostLinks = 4;
  Entry entry = *this;
  for (int links = 0; links < kMostLinks; ++links) {
    Entry earlier = entry.reference(DW_AT_abstract_origin);
    if (!earlier) earlier = entry.reference(DW_AT_specification);
    if (!earlier) break;
    entry = earlier;
  }
  return entry;
}

Entry Entry::firstChild() const {
  Dwarf_Die child;
  return dwarf_child(die(), &child) == 0 ? Entry(child) : Entry();
}

Entry Entry::nextSibling() const {
  Dwarf_Die sibling;
  return dwarf_siblingof(die(), &sibling) == 0 ? Entry(sibling) : Entry();
}

}  // namespace memwalk
