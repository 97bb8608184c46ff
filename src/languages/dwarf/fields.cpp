#include "languages/dwarf/fields.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/flatten.hpp"

namespace memwalk::dwarf {
namespace {

class FieldLister {
 public:
  FieldLister(const Block& block, Layouts& layouts, bool withValues)
      : block_(block),
        layouts_(layouts),
        image_(*layouts.program().program().target.image),
        withValues_(withValues) {}

  void addParts(const Layout& layout, uint64_t offset, const std::string& name) {
    for (const Layout::Part& part : layout.parts)
      add({"", offset + part.offset, part.type}, joined(name, part.name));
  }

  std::vector<ObjectField> take() && { return std::move(fields_); }

 private:
  static constexpr size_t kMostFields = 1000;
  // A larger count is uninitialised memory, and may be a piece of the program's data.
  static constexpr uint64_t kMostElements = uint64_t{1} << 36;

  static std::string joined(const std::string& outer, const std::string& inner) {
    return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
  }

  void add(const DataType::Member& member, const std::string& name,
           const DataType* wrapper = nullptr) {
    const DataType& type = *member.type;
    if (++visited_ > 10 * kMostFields || fields_.size() >= kMostFields ||
        member.offset >= block_.range.size())
      return;
    const Container* const container = layouts_.containerOf(type);
    const Object object = Object::in(image_, block_.range).at(member.offset);
    const Container::Summary summary =
        container != nullptr ? container->summarise(object) : Container::Summary();
    if (type.kind == DataType::Kind::Struct && container == nullptr &&
        addMembers(member, name, wrapper))
      return;

    ObjectField field{member.offset, name, displayName(wrapper != nullptr ? *wrapper : type),
                      summary.target, summary.elements};
    if (type.kind == DataType::Kind::Pointer) field.target = object.pointer(0);
    // A pointer to unmapped memory is uninitialised, and may be a piece of the program's data.
    const bool isWild = field.target && *field.target &&
                        layouts_.program().program().target.regionAt(*field.target) == nullptr;
    if (isWild && !withValues_) field.target.reset();
    if (field.elements > kMostElements) field.elements.reset();
    if (withValues_)
      field.value = summary.text ? quotedText(*summary.text) : valueOf(object, member);
    if (withValues_ && !summary.caseName.empty()) field.value = summary.caseName;
    fields_.push_back(std::move(field));
    if (summary.contents != nullptr)
      addParts(*summary.contents, member.offset, joined(name, std::string(summary.caseName)));
  }

  // Of a library's wrapper, such as unique_ptr or Mutex, only what has pointers is worth listing.
  bool addMembers(const DataType::Member& outer, const std::string& name, const DataType* wrapper) {
    const DataType& type = *outer.type;
    const bool wraps = isWrapper(type) && templateNameOf(type) != "pair";
    const size_t before = fields_.size();
    for (DataType::Member member : type.members) {
      if (member.name.starts_with("_vptr") || member.type->name.starts_with("core::marker::") ||
          (wraps && layouts_.of(*member.type).slots.empty()))
        continue;
      const std::string inner = joined(name, nameInPath(type, member));
      member.offset += outer.offset;
      add(member, inner, !wraps ? nullptr : wrapper != nullptr ? wrapper : &type);
    }
    return fields_.size() != before || (!wraps && type.variants.empty());
  }

  std::string quotedText(Range range) const {
    constexpr uint64_t kLongestText = 60;
    const std::string_view text =
        cString(image_.view(Range::sized(range.start, std::min(range.size(), kLongestText + 1))));
    return fmt::format("\"{}\"{}", validUtf8(text.substr(0, kLongestText)),
                       text.size() > kLongestText ? "..." : "");
  }

  static std::string nameOfValue(const DataType& type, uint64_t value, uint64_t mask) {
    std::string name = std::to_string(value);
    type.entry.forEachChild([&](const Entry& each) {
      if (const auto number = each.number(DW_AT_const_value); number && (*number & mask) == value)
        name = each.name();
    });
    return name;
  }

  std::optional<std::string> valueOf(const Object& object, const DataType::Member& member) const {
    const DataType& type = *member.type;
    const IntegerField field = integerFieldOf(member, member.offset);
    const uint64_t value = field.read(object);
    const uint64_t sign = field.mask() / 2 + 1;
    const bool isOfCharacters = type.target->kind == DataType::Kind::Byte;
    switch (type.bytes > sizeof value && type.kind != DataType::Kind::Array
                ? DataType::Kind::Unknown
                : type.kind) {
      case DataType::Kind::Bool: return value != 0 ? "true" : "false";
      case DataType::Kind::Byte:
      case DataType::Kind::Unsigned: return std::to_string(value);
      case DataType::Kind::Signed:
        return std::to_string(static_cast<int64_t>((value ^ sign) - sign));
      case DataType::Kind::Enum: return nameOfValue(type, value, field.mask());
      case DataType::Kind::Float:
        return type.bytes == sizeof(double)
                   ? fmt::format("{}", std::bit_cast<double>(value))
                   : fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(value)));
      case DataType::Kind::Pointer:
        if (!isOfCharacters || image_.extentAt({value}) == nullptr) return std::nullopt;
        return quotedText({{value}, kAllAddresses.end});
      case DataType::Kind::Array:
        if (!isOfCharacters) return std::nullopt;
        return quotedText(type.bytes > 1 ? Range::sized(object.address, type.bytes)
                                         : Range{object.address, block_.range.end});
      case DataType::Kind::Union: return hex(value);
      default: return std::nullopt;
    }
  }

  const Block& block_;
  Layouts& layouts_;
  const Image& image_;
  bool withValues_;
  size_t visited_ = 0;
  std::vector<ObjectField> fields_;
};

}  // namespace

std::vector<ObjectField> listFields(const Block& block, Address address, const Layout& layout,
                                    Layouts& layouts, bool withValues) {
  if (layout.bytes <= 1) return {};
  const uint64_t element = layout.isRepeated ? (address - block.range.start) / layout.bytes : 0;
  FieldLister lister(block, layouts, withValues);
  lister.addParts(layout, element * layout.bytes,
                  layout.isRepeated ? fmt::format("[{}]", element) : "");
  return std::move(lister).take();
}

}  // namespace memwalk::dwarf
