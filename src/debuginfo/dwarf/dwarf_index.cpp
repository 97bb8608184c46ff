#include "debuginfo/dwarf/dwarf_index.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace memwalk {
namespace {

constexpr unsigned kDeepestEntry = 64;

uint32_t hashOf(std::string_view name) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(name));
}

std::optional<SourceLanguage> languageOfUnit(const Entry& unit) {
  const std::optional<uint64_t> code = unit.number(DW_AT_language);
  if (!code) return std::nullopt;
  if (code == DW_LANG_Rust) return SourceLanguage::Rust;
  return std::ranges::count(std::array<uint64_t, 4>{DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03,
                                                    DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14},
                            *code) != 0
             ? SourceLanguage::Cxx
             : SourceLanguage::C;
}

// Go's and Fortran's units describe memory by other rules.
bool isOfOtherLanguage(const Entry& unit) {
  const uint64_t code = unit.number(DW_AT_language).value_or(0);
  return code == DW_LANG_Go || code == DW_LANG_Fortran77 || code == DW_LANG_Fortran90 ||
         code == DW_LANG_Fortran95 || code == DW_LANG_Fortran03 || code == DW_LANG_Fortran08;
}

// Most variables are on a stack. Their first byte shows that, and libdw keeps all that it decodes.
bool mayBeStatic(Dwarf_Attribute& location) {
  Dwarf_Block block;
  if (dwarf_formblock(&location, &block) != 0 || block.length == 0) return false;
  const unsigned first = block.data[0];
  return first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
         block.data[block.length - 1] == DW_OP_form_tls_address ||
         block.data[block.length - 1] == DW_OP_GNU_push_tls_address;
}

// Split DWARF has an index into a table in its place.
std::optional<uint64_t> operandOf(Dwarf_Attribute& location, const Dwarf_Op& operation) {
  const unsigned code = operation.atom;
  if (code == DW_OP_addr || code == DW_OP_const4u || code == DW_OP_const8u) return operation.number;
  Dwarf_Attribute entry;
  Dwarf_Word value = 0;
  const bool isRead = dwarf_getlocation_attr(&location, &operation, &entry) == 0 &&
                      (dwarf_formaddr(&entry, &value) == 0 || dwarf_formudata(&entry, &value) == 0);
  return isRead ? std::optional(value) : std::nullopt;
}

}  // namespace

bool isLibraryName(std::string_view name, SourceLanguage language) {
  const std::string_view scope = name.substr(0, name.find("::"));
  if (language == SourceLanguage::Rust)
    return scope == "std" || scope == "core" || scope == "alloc" || scope == "hashbrown";
  return language == SourceLanguage::Cxx &&
         (scope == "std" || scope == "__gnu_cxx" || scope == "__cxxabiv1");
}

DwarfIndex::DwarfIndex(std::vector<Entry> units) : units_(std::move(units)) {
  std::erase_if(units_, isOfOtherLanguage);
  for (const Entry& unit : units_) {
    if (languageOfUnit(unit) == SourceLanguage::Cxx) usualLanguage_ = SourceLanguage::Cxx;
  }
  for (const Entry& unit : units_) {
    unitNumbers_.emplace(unit.unit(), firstScopes_.size());
    firstScopes_.push_back(static_cast<uint32_t>(scopes_.size()));
    addChildren(unit, {});
  }
  firstScopes_.push_back(static_cast<uint32_t>(scopes_.size()));
  std::ranges::sort(byName_);
  std::ranges::sort(bySize_);
  std::ranges::sort(functions_, {}, &Function::range);
  const auto placeOf = [](const Variable& each) {
    return std::pair(each.isThreadLocal, each.address);
  };
  std::ranges::stable_sort(variables_, {}, placeOf);
  variables_.erase(
      std::unique(variables_.begin(), variables_.end(),
                  [&](const Variable& a, const Variable& b) { return placeOf(a) == placeOf(b); }),
      variables_.end());
}

const std::byte* DwarfIndex::addChildren(const Entry& parent, Context context) {
  const std::byte* last = nullptr;
  if (++context.depth > kDeepestEntry) return last;
  parent.forEachChild([&](const Entry& child) {
    if (const std::byte* noted = add(child, context)) last = noted;
  });
  return last;
}

const std::byte* DwarfIndex::add(const Entry& entry, Context context) {
  const int tag = entry.tag();
  switch (tag) {
    case DW_TAG_variable: addVariable(entry); return entry.place();
    case DW_TAG_member:
    case DW_TAG_typedef:
    case DW_TAG_enumeration_type: return entry.place();
    case DW_TAG_lexical_block: return addChildren(entry, context);
    case DW_TAG_namespace:
    case DW_TAG_subprogram:
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: break;
    default: return nullptr;
  }
  const bool isFunction = tag == DW_TAG_subprogram;
  const bool isDeclaration = entry.has(DW_AT_declaration);
  if (isFunction && isDeclaration) return entry.place();
  if (tag == DW_TAG_namespace && context.depth == 1)
    context.isInLibrary = isLibraryName(entry.name(), languageOf(entry));

  context.scope = addScope(entry, context);
  if (isFunction) {
    entry.forEachRange([&](Range range) {
      functions_.push_back({range, entry.place(), entry.unit()});
    });
  } else if (tag != DW_TAG_namespace && !isDeclaration) {
    addDefinition(entry, context.scope, context.isInLibrary);
  }
  const std::byte* const last = addChildren(entry, context);
  if (last != nullptr) return scopes_[context.scope].last = last;
  if (isFunction) scopes_.pop_back();
  return entry.place();
}

uint32_t DwarfIndex::addScope(const Entry& entry, Context context) {
  scopes_.push_back({entry.place(), entry.place(), context.scope,
                     static_cast<uint32_t>(firstScopes_.size() - 1)});
  return static_cast<uint32_t>(scopes_.size() - 1);
}

void DwarfIndex::addDefinition(const Entry& entry, uint32_t scope, bool isInLibrary) {
  const std::string_view name = entry.name();
  if (!name.empty()) byName_.push_back({hashOf(name), scope});
  if (isInLibrary && !name.starts_with("ArcInner<") && !name.starts_with("RcBox<") &&
      !name.starts_with("RcInner<"))
    return;
  const uint64_t bytes = entry.number(DW_AT_byte_size).value_or(0);
  if (bytes != 0 && bytes <= UINT32_MAX) bySize_.push_back({static_cast<uint32_t>(bytes), scope});
}

void DwarfIndex::addVariable(const Entry& entry) {
  Dwarf_Attribute location;
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_attr(entry.die(), DW_AT_location, &location) == nullptr || !mayBeStatic(location) ||
      dwarf_getlocation(&location, &first, &count) != 0 || count == 0 || count > 2)
    return;
  const Dwarf_Op& last = first[count - 1];
  const bool isThreadLocal =
      last.atom == DW_OP_form_tls_address || last.atom == DW_OP_GNU_push_tls_address;
  const bool isMerged = last.atom == DW_OP_plus_uconst;  // with other globals, under one symbol
  const std::optional<uint64_t> address = operandOf(location, *first);
  if (!address || (count == 2 && !isThreadLocal && !isMerged) || (*address == 0 && !isThreadLocal))
    return;
  variables_.push_back({entry, *address + (isMerged ? last.number : 0), isThreadLocal});
}

Entry DwarfIndex::entryOf(uint32_t scope) const {
  return {units_[scopes_[scope].unit].unit(), scopes_[scope].start};
}

Entry DwarfIndex::variableAt(uint64_t address) const {
  const auto found = std::ranges::partition_point(variables_, [&](const Variable& each) {
    return !each.isThreadLocal && each.address < address;
  });
  return found != variables_.end() && !found->isThreadLocal && found->address == address
             ? found->entry
             : Entry();
}

Entry DwarfIndex::functionAt(Address code) const {
  const auto after = std::ranges::partition_point(
      functions_, [&](const Function& each) { return each.range.start <= code; });
  if (after == functions_.begin() || !after[-1].range.contains(code)) return {};
  return {after[-1].unit, after[-1].place};
}

SourceLanguage DwarfIndex::languageOf(const Entry& entry) const {
  const auto number = unitNumbers_.find(entry.unit());
  return number == unitNumbers_.end()
             ? usualLanguage_
             : languageOfUnit(units_[number->second]).value_or(usualLanguage_);
}

Entry DwarfIndex::scopeOf(const Entry& entry) const {
  const Entry declared = entry.declaration();
  const auto number = unitNumbers_.find(declared.unit());
  if (number == unitNumbers_.end()) return {};
  const auto first = scopes_.begin() + firstScopes_[number->second];
  const auto after =
      std::partition_point(first, scopes_.begin() + firstScopes_[number->second + 1],
                           [&](const Scope& scope) { return scope.start < declared.place(); });
  uint32_t scope = after == first ? kNoScope : static_cast<uint32_t>(after - 1 - scopes_.begin());
  while (scope != kNoScope && scopes_[scope].last < declared.place()) scope = scopes_[scope].parent;
  return scope == kNoScope ? Entry() : entryOf(scope);
}

std::string DwarfIndex::qualifiedName(const Entry& entry) const {
  constexpr size_t kLongestName = 64 * kKiB;
  std::string name(entry.name().substr(0, kLongestName));
  Entry scope = scopeOf(entry);
  for (unsigned depth = 0; scope && depth < kDeepestEntry && name.size() < kLongestName; ++depth) {
    if (const std::string_view outer = scope.name(); !outer.empty())
      name.insert(0, std::string(outer.substr(0, kLongestName)) + "::");
    scope = scopeOf(scope);
  }
  return name;
}

std::vector<Entry> DwarfIndex::definitionsOf(std::string_view name) const {
  std::vector<Entry> found;
  const uint32_t hash = hashOf(name);
  for (auto each = std::ranges::lower_bound(byName_, hash, {}, &Definition::key);
       each != byName_.end() && each->key == hash; ++each) {
    if (const Entry entry = entryOf(each->scope); entry.name() == name) found.push_back(entry);
  }
  return found;
}

Entry DwarfIndex::findTypedef(std::string_view name) const {
  for (const Entry& unit : units_) {
    for (Entry entry = unit.firstChild(); entry; entry = entry.nextSibling()) {
      if (entry.tag() == DW_TAG_typedef && entry.name() == name) return entry;
    }
  }
  return {};
}

std::vector<Entry> DwarfIndex::structsOfSize(uint64_t least, uint64_t most) const {
  std::vector<Entry> found;
  std::set<std::tuple<uint32_t, uint64_t, std::string_view, std::string_view>> seen;
  for (auto each = std::ranges::lower_bound(bySize_, least, {}, &Definition::key);
       each != bySize_.end() && each->key <= most; ++each) {
    const Entry entry = entryOf(each->scope);
    const uint32_t parent = scopes_[each->scope].parent;
    if (seen.emplace(each->key, entry.number(DW_AT_decl_line).value_or(0), entry.name(),
                     parent == kNoScope ? "" : entryOf(parent).name())
            .second)
      found.push_back(entry);
  }
  return found;
}

}  // namespace memwalk
