#include "languages/mono/metadata.hpp"

#include <array>

#include "languages/names.hpp"

namespace memwalk::mono {
namespace {

constexpr unsigned kDeepestName = 8;

// By element type.
constexpr std::array<std::string_view, 29> kKeywords = {
    "",     "void",  "bool",  "char",   "sbyte",  "byte",    "short", "ushort", "int",   "uint",
    "long", "ulong", "float", "double", "string", "",        "",      "",       "",      "",
    "",     "",      "",      "",       "IntPtr", "UIntPtr", "",      "",       "object"};

std::string bracketsFor(uint64_t rank) { return "[" + std::string(rank - 1, ',') + "]"; }

}  // namespace

// Mono leaves names in the assembly's file, which is mapped but is no module.
const std::string& Metadata::text(Address address) {
  const auto [known, isNew] = texts_.try_emplace(address.value);
  if (!isNew) return known->second;
  const Region* region = target_.regionAt(address);
  if (region == nullptr || !region->isFileBacked() || region->isOffLimits() || !target_.openFile ||
      image_.extentAt(address) != nullptr) {
    return known->second = nameAt(image_, address);
  }
  auto assembly = assemblies_.find(region);
  if (assembly == assemblies_.end())
    assembly = assemblies_.emplace(region, target_.openFile(*region)).first;
  NameBytes bytes{};
  if (const File& file = assembly->second)
    file.readAt(region->fileOffset + (address - region->range.start), bytes);
  return known->second = nameIn(bytes);
}

std::string Metadata::namespaceOf(Class type) {
  for (unsigned depth = 0; depth < kDeepestName; ++depth) {
    const std::optional<Class> outer = type.outer();
    if (!outer) break;
    type = *outer;
  }
  return text(type.nameSpace());
}

std::string Metadata::nameOf(const Class& type, bool isQualified, unsigned depth) {
  constexpr unsigned kMostNames = 64;
  if (depth == 0) namesLeft_ = kMostNames;
  if (depth > kDeepestName || namesLeft_ == 0) return "...";
  --namesLeft_;
  if (const auto element = type.rank() != 0 ? type.element() : std::nullopt) {
    const std::string name = nameOf(*element, isQualified, depth + 1);
    return name.empty() ? name : name + bracketsFor(type.rank());
  }
  std::string name;
  std::optional<Class> part = type;
  for (unsigned i = 0; part && i < kDeepestName; ++i, part = part->outer()) {
    const std::string& own = text(part->name());
    if (own.empty()) return {};
    name.insert(0, own.substr(0, own.find('`')) + (i == 0 ? "" : "."));
  }
  if (const std::string space = isQualified ? namespaceOf(type) : ""; !space.empty())
    name.insert(0, space + ".");
  return type.code() == TypeCode::GenericInstance ? name + argumentsOf(type.type(), depth) : name;
}

std::string Metadata::nameOfType(Address type, unsigned depth) {
  const TypeCode code = codeOfType(image_, type);
  const auto number = static_cast<size_t>(code);
  if (number < kKeywords.size() && !kKeywords[number].empty())
    return std::string(kKeywords[number]);
  if (depth > kDeepestName) return "...";
  if (const auto element =
          code == TypeCode::Vector ? Class::at(image_, image_.pointer(type)) : std::nullopt)
    return nameOfType(element->type(), depth + 1) + "[]";
  const std::optional<Class> found = classOf(type);
  return found ? nameOf(*found, false, depth) : "...";
}

// The type leads to a MonoGenericClass, and that to a MonoGenericInst.
std::string Metadata::argumentsOf(Address type, unsigned depth) {
  constexpr uint64_t kCountMask = 31;  // more than any class has
  const Address arguments = image_.pointer(image_.pointer(type) + 8);
  const uint64_t count = image_.word(arguments) >> 32 & kCountMask;
  std::string list;
  for (uint64_t i = 0; i < count; ++i)
    list += (i == 0 ? "" : ", ") + nameOfType(image_.pointer(arguments + 8 + i * 8), depth + 1);
  return "<" + list + ">";
}

std::string Metadata::nameOf(const Field& field) {
  const std::string& name = text(field.name);
  const bool isBacking = name.starts_with('<') && name.ends_with(">k__BackingField");
  return isBacking ? name.substr(1, name.rfind('>') - 1) : name;
}

std::vector<Field> Metadata::fieldsOf(const Class& owner, bool areStatic) const {
  constexpr uint64_t kFieldBytes = 32;
  constexpr uint64_t kStatic = 0x10;
  constexpr uint64_t kConstant = 0x40 | 0x100;  // a literal, or data in the assembly
  std::vector<Field> fields;
  const uint64_t count = owner.fields() ? owner.fieldCount() : 0;
  for (uint64_t i = 0; i < count; ++i) {
    const Address record = owner.fields() + i * kFieldBytes;
    if (image_.pointer(record + 16) != owner.address()) break;
    const Field field{image_.pointer(record), image_.pointer(record + 8),
                      image_.word(record + 24) & UINT32_MAX};
    const uint64_t flags = image_.word(field.type + 8);
    if (((flags & kStatic) != 0) == areStatic && (flags & kConstant) == 0 &&
        field.offset <= INT32_MAX)
      fields.push_back(field);
  }
  return fields;
}

bool Metadata::isReference(Address type) const {
  switch (codeOfType(image_, type)) {
    case TypeCode::String:
    case TypeCode::Class:
    case TypeCode::Array:
    case TypeCode::Object:
    case TypeCode::Vector: return true;
    case TypeCode::GenericInstance: {
      const Address definition = image_.pointer(image_.pointer(type));
      return codeOfType(image_, definition + Class::kTypeOffset) == TypeCode::Class;
    }
    default: return false;
  }
}

bool Metadata::isNativePointer(Address type) const {
  const TypeCode code = codeOfType(image_, type);
  return code == TypeCode::Pointer || code == TypeCode::IntPtr || code == TypeCode::UIntPtr;
}

std::optional<Class> Metadata::classOf(Address type) const {
  constexpr uint64_t kInstanceOffset = 32;  // in a MonoGenericClass
  const Address data = image_.pointer(type);
  switch (codeOfType(image_, type)) {
    case TypeCode::Class:
    case TypeCode::ValueType: return Class::at(image_, data);
    case TypeCode::GenericInstance:
      return Class::at(image_, image_.pointer(data + kInstanceOffset));
    default: return std::nullopt;
  }
}

}  // namespace memwalk::mono
