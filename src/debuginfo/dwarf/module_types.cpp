#include "debuginfo/dwarf/module_types.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk {
namespace {

using TypeKind = DataType::Kind;

constexpr unsigned kDeepestType = 100;
constexpr uint64_t kLargestType = uint64_t{1} << 40;

TypeKind kindOfScalar(const Entry& entry) {
  const uint64_t encoding = entry.number(DW_AT_encoding).value_or(0);
  const uint64_t bytes = entry.number(DW_AT_byte_size).value_or(0);
  if (bytes == 0) return TypeKind::Unknown;
  if (encoding == DW_ATE_boolean) return TypeKind::Bool;
  if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float) return TypeKind::Float;
  if (bytes == 1) return TypeKind::Byte;
  return encoding == DW_ATE_signed ? TypeKind::Signed : TypeKind::Unsigned;
}

bool isAggregateTag(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// Unset for a virtual base, whose place is in the vtable.
std::optional<uint64_t> offsetOfMember(const Entry& entry) {
  if (entry.has(DW_AT_virtuality)) return std::nullopt;
  return entry.has(DW_AT_data_member_location) ? entry.number(DW_AT_data_member_location) : 0;
}

// Its expression is: dup, deref, a constant, minus, deref, plus.
std::optional<uint64_t> slotOfVirtualBase(const Entry& base) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (!base.has(DW_AT_virtuality) ||
      dwarf_getlocation(dwarf_attr(base.die(), DW_AT_data_member_location, &attribute), &operations,
                        &count) != 0 ||
      count != 6 || operations[3].atom != DW_OP_minus)
    return std::nullopt;
  const Dwarf_Op& constant = operations[2];
  return constant.atom >= DW_OP_lit0 && constant.atom <= DW_OP_lit31 ? constant.atom - DW_OP_lit0
                                                                     : constant.number;
}

void placeBitField(const Entry& entry, DataType::Member& member) {
  const uint64_t bits = entry.number(DW_AT_bit_size).value_or(0);
  if (bits == 0 || bits > 64) return;
  // Before DWARF 5 it counts from the top of its storage unit.
  const uint64_t first =
      entry.has(DW_AT_data_bit_offset)
          ? entry.number(DW_AT_data_bit_offset).value_or(0)
          : 8 * (member.offset + entry.number(DW_AT_byte_size).value_or(member.type->bytes)) -
                entry.number(DW_AT_bit_offset).value_or(0) - bits;
  member.offset = first / 8;
  member.firstBit = first % 8;
  member.bits = static_cast<uint8_t>(bits);
}

// What tells apart the types of one name and size. Two files may each have their own Entry, and so
// their own std::vector<Entry>.
uint64_t distinctionOf(const Entry& aggregate, std::string_view name) {
  if (name.find("(anonymous namespace)") != std::string_view::npos)
    return reinterpret_cast<uintptr_t>(aggregate.unit());
  if (name.ends_with('>')) return 0;
  uint64_t hash = 0;
  aggregate.forEachChild([&](const Entry& child) {
    if (child.tag() == DW_TAG_member && !child.has(DW_AT_declaration))
      hash = 31 * hash + std::hash<std::string_view>()(child.name()) +
             offsetOfMember(child).value_or(0) + child.number(DW_AT_decl_line).value_or(0);
  });
  return hash;
}

// Where its source file is.
std::pair<std::string_view, std::string_view> folderOfUnit(const Entry& entry) {
  Dwarf_Die die;
  const Entry unit =
      dwarf_diecu(entry.die(), &die, nullptr, nullptr) != nullptr ? Entry(die) : Entry();
  const std::string_view file = unit.name();
  return {unit.text(DW_AT_comp_dir), file.substr(0, file.rfind('/') + 1)};
}

std::string nameOfAggregate(const Entry& entry, const DwarfIndex& index) {
  if (!entry.name().empty()) return index.qualifiedName(entry);
  const Entry scope = index.scopeOf(entry);
  bool isLambda = false;
  entry.forEachChild(
      [&](const Entry& child) { isLambda = isLambda || child.name().starts_with("operator()"); });
  // clang lists no member functions in a class that it has inlined.
  isLambda = isLambda || (entry.tag() == DW_TAG_class_type && scope.tag() == DW_TAG_subprogram);
  return !isLambda ? "" : scope ? "lambda in " + index.qualifiedName(scope) : "lambda";
}

// clang leaves the definition of std::string to the library's own debug information.
uint64_t bytesOfLibraryString(std::string_view name, uint64_t wordBytes) {
  constexpr uint64_t kInlineBytes = 16;
  return name.starts_with("std::__cxx11::basic_string<") ? 2 * wordBytes + kInlineBytes
         : name.starts_with("std::__1::basic_string<")   ? 3 * wordBytes
                                                         : 0;
}

}  // namespace

ModuleTypes::ModuleTypes(DwarfIndex index, TypeStore& store)
    : index_(std::move(index)), store_(store) {
  store.modules.push_back(this);
}

DataType ModuleTypes::begin(TypeKind kind, const Entry& entry, uint64_t bytes) const {
  const uint64_t largestAlignment = store_.wordBytes == 4 ? 4 : 16;
  return {.kind = kind,
          .language = index_.languageOf(entry),
          .bytes = std::min(bytes, kLargestType),
          .alignment = std::clamp<uint64_t>(std::bit_floor(bytes), 1, largestAlignment),
          .entry = entry};
}

const DataType& ModuleTypes::read(const Entry& entry, unsigned depth) {
  if (!entry || depth > kDeepestType) return *TypeLink();
  const auto [known, isNew] = byEntry_.try_emplace(entry.place());
  const DataType*& type = known->second;
  if (isNew) type = &readNew(entry, depth + 1);
  return type != nullptr ? *type : *TypeLink();
}

const DataType& ModuleTypes::readNew(const Entry& entry, unsigned depth) {
  if (const Entry inTypeUnit = entry.reference(DW_AT_signature)) return read(inTypeUnit, depth);
  if (isAggregateTag(entry.tag())) {
    if (entry.has(DW_AT_declaration)) return readDeclaration(entry, depth);
    return readAggregate(entry, nameOfAggregate(entry, index_), depth);
  }
  DataType type;
  switch (entry.tag()) {
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: return read(entry.type(), depth);
    case DW_TAG_typedef: return readTypedef(entry, depth);
    case DW_TAG_array_type: return readArray(entry, depth);
    case DW_TAG_base_type:
      type = begin(kindOfScalar(entry), entry, entry.number(DW_AT_byte_size).value_or(0));
      break;
    case DW_TAG_enumeration_type:
      type = begin(TypeKind::Enum, entry, entry.number(DW_AT_byte_size).value_or(0));
      break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      type = begin(TypeKind::Pointer, entry, store_.wordBytes);
      type.target = {*this, entry.type()};
      break;
    case DW_TAG_subroutine_type: return keep({.name = "function"});
    default: return *TypeLink();
  }
  type.name = type.kind == TypeKind::Enum && !entry.name().empty() ? index_.qualifiedName(entry)
                                                                   : entry.name();
  return keep(std::move(type));
}

// A struct goes by its own name if it has one. C++ has too many other names for its scalars.
const DataType& ModuleTypes::readTypedef(const Entry& entry, unsigned depth) {
  const Entry inner = entry.type();
  if (isAggregateTag(inner.tag()) && inner.name().empty() && !inner.has(DW_AT_signature) &&
      !byEntry_.contains(inner.place())) {
    const DataType*& type = byEntry_[inner.place()];
    return *(type = &readAggregate(inner, index_.qualifiedName(entry), depth));
  }
  const DataType& plain = read(inner, depth);
  if (plain.isAggregate() || plain.kind == TypeKind::Array || plain.kind == TypeKind::Unknown ||
      (plain.language != SourceLanguage::C && index_.scopeOf(entry)))
    return plain;
  DataType alias = plain;
  alias.name = entry.name();
  alias.isAlias = true;
  return keep(std::move(alias));
}

// Each further dimension is another array, whose entry is its subrange.
const DataType& ModuleTypes::readArray(const Entry& entry, unsigned depth) {
  std::vector<Entry> dimensions;
  entry.forEachChild([&](const Entry& child) {
    if (child.tag() == DW_TAG_subrange_type && dimensions.size() + depth < kDeepestType)
      dimensions.push_back(child);
  });
  const DataType* element = &read(entry.type(), depth);
  for (Entry inner = entry.type(); !dimensions.empty(); dimensions.pop_back()) {
    const Entry& dimension = dimensions.back();
    std::optional<uint64_t> count = dimension.number(DW_AT_count);
    if (const auto last = dimension.number(DW_AT_upper_bound)) count = *last + 1;
    if (count > kLargestType / std::max<uint64_t>(element->bytes, 1)) count.reset();
    DataType array = begin(TypeKind::Array, entry, count.value_or(0) * element->bytes);
    array.alignment = element->alignment;
    array.count = count;
    array.depth = element->depth + 1;
    // An element that is being read is unknown here, and must stay so.
    if (element->kind != TypeKind::Unknown && element->depth < kDeepestType)
      array.target = {*this, inner};
    byEntry_[dimension.place()] = element = &keep(std::move(array));
    inner = dimension;
  }
  return *element;
}

const DataType& ModuleTypes::readDeclaration(const Entry& entry, unsigned depth) {
  std::string name = index_.qualifiedName(entry);
  const DataType* definition = findDefinition(name, entry, depth);
  for (ModuleTypes* other : store_.modules) {
    if (definition == nullptr && other != this) definition = other->findDefinition(name, {}, depth);
  }
  if (definition != nullptr) return *definition;
  const uint64_t bytes = bytesOfLibraryString(name, store_.wordBytes);
  const DataType*& known = store_.named[{name, bytes, 0}];
  if (known != nullptr) return *known;
  DataType type = begin(bytes != 0 ? TypeKind::Struct : TypeKind::Unknown, entry, bytes);
  type.alignment = store_.wordBytes;
  type.name = std::move(name);
  return *(known = &keep(std::move(type)));
}

std::vector<const DataType*> ModuleTypes::findDefinitions(std::string_view name, const Entry& near,
                                                          unsigned depth) {
  std::vector<const DataType*> all;  // once for each unit
  std::vector<const DataType*> nearby;
  for (const Entry& entry : index_.definitionsOf(withoutScopes(name))) {
    if ((!name.starts_with("::") && index_.qualifiedName(entry) != name) ||
        !read(entry, depth).isAggregate())
      continue;
    all.push_back(&read(entry, depth));
    if (near && folderOfUnit(entry) == folderOfUnit(near)) nearby.push_back(all.back());
  }
  std::vector<const DataType*> types;
  std::map<const DataType*, size_t> units;
  for (const DataType* type : nearby.empty() ? all : nearby) {
    if (units[type]++ == 0) types.push_back(type);
  }
  std::ranges::stable_sort(types, std::greater(),
                           [&](const DataType* type) { return units[type]; });
  return types;
}

const DataType* ModuleTypes::findDefinition(std::string_view name, const Entry& near,
                                            unsigned depth) {
  const std::vector<const DataType*> found = findDefinitions(name, near, depth);
  return found.size() == 1 ? found.front() : nullptr;
}

const DataType& ModuleTypes::readAggregate(const Entry& entry, std::string name, unsigned depth) {
  DataType type = begin(entry.tag() == DW_TAG_union_type ? TypeKind::Union : TypeKind::Struct,
                        entry, entry.number(DW_AT_byte_size).value_or(0));
  const std::tuple key(name, type.bytes, distinctionOf(entry, name));
  const bool isUnique = name.empty() || name.find("lambda") != std::string::npos;
  if (const auto known = store_.named.find(key); known != store_.named.end()) return *known->second;

  type.isAlias = entry.name().empty() && !name.empty();
  type.name = std::move(name);
  type.alignment = 1;
  type.hasVtable = type.language == SourceLanguage::Cxx && entry.has(DW_AT_containing_type);
  entry.forEachChild([&](const Entry& child) { readChild(child, type, depth); });
  const uint64_t stated = entry.number(DW_AT_alignment).value_or(0);
  if (std::has_single_bit(stated) && stated <= kMiB) type.alignment = stated;
  const DataType& kept = keep(std::move(type));
  if (!isUnique) store_.named.emplace(key, &kept);
  return kept;
}

void ModuleTypes::readChild(const Entry& child, DataType& type, unsigned depth) {
  switch (child.tag()) {
    case DW_TAG_inheritance:
      if (const std::optional<uint64_t> slot = slotOfVirtualBase(child)) {
        type.virtualBases.push_back({*slot, {*this, child.type()}});
        break;
      }
      [[fallthrough]];
    case DW_TAG_member:
      if (const std::optional<DataType::Member> member = readMember(child, type, depth)) {
        type.members.push_back(*member);
        type.depth = std::max(type.depth, member->type->depth + 1);
        type.alignment = std::max(type.alignment, member->type->alignment);
      }
      break;
    case DW_TAG_template_type_parameter: type.arguments.emplace_back(*this, child.type()); break;
    case DW_TAG_GNU_template_parameter_pack:
      child.forEachChild(
          [&](const Entry& each) { type.arguments.emplace_back(*this, each.type()); });
      break;
    case DW_TAG_variant_part: readVariants(child, type, depth); break;
    default: break;
  }
}

std::optional<DataType::Member> ModuleTypes::readMember(const Entry& entry, const DataType& owner,
                                                        unsigned depth) {
  const std::optional<uint64_t> offset = offsetOfMember(entry);
  if (!offset || entry.has(DW_AT_declaration)) return std::nullopt;  // or it is static
  DataType::Member member{entry.name(), *offset, &read(entry.type(), depth)};
  placeBitField(entry, member);
  return member.offset <= owner.bytes && member.type->depth < kDeepestType ? std::optional(member)
                                                                           : std::nullopt;
}

void ModuleTypes::readVariants(const Entry& part, DataType& type, unsigned depth) {
  if (const Entry tag = part.reference(DW_AT_discr)) type.tag = readMember(tag, type, depth);
  part.forEachChild([&](const Entry& variant) {
    if (variant.tag() != DW_TAG_variant) return;
    const Entry fields = variant.firstChild();
    // A tag of 128 bits is a block, whose low half serves.
    Dwarf_Attribute attribute;
    Dwarf_Block wide;
    std::optional<uint64_t> tag = variant.number(DW_AT_discr_value);
    if (dwarf_formblock(dwarf_attr(variant.die(), DW_AT_discr_value, &attribute), &wide) == 0)
      tag = field(std::as_bytes(std::span(wide.data, wide.length)), 0, sizeof(uint64_t));
    const std::optional<DataType::Member> member = readMember(fields, type, depth);
    if (!member) return;
    type.variants.push_back({tag, *member, fields});
    type.depth = std::max(type.depth, member->type->depth + 1);
  });
}

}  // namespace memwalk
