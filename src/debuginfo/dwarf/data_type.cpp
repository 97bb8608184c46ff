#include "debuginfo/dwarf/data_type.hpp"

#include "debuginfo/dwarf/module_types.hpp"

namespace memwalk {

const DataType& TypeLink::operator*() const {
  static const DataType kUnknown;
  if (type_ == nullptr) type_ = types_ != nullptr ? &types_->typeOf(entry_) : &kUnknown;
  return *type_;
}

const DataType& DataType::character() {
  static const DataType kChar{.kind = Kind::Byte, .name = "char", .bytes = 1};
  return kChar;
}

const DataType& DataType::argument(size_t position) const {
  return position < arguments.size() ? *arguments[position] : *TypeLink();
}

// Breadth first, so that a container's own member comes before one of its element's.
std::optional<DataType::Member> DataType::find(std::string_view member) const {
  constexpr size_t kMostSearched = 1000;
  std::vector<Member> pending = members;
  for (size_t next = 0; next < std::min(pending.size(), kMostSearched); ++next) {
    const Member outer = pending[next];
    if (outer.name == member) return outer;
    for (const Member& inner : outer.type->members)
      pending.emplace_back(inner).offset += outer.offset;
  }
  return std::nullopt;
}

bool DataType::embeds(const DataType& part, uint64_t offset) const {
  if (this == &part) return offset == 0;
  if (kind == Kind::Array)
    return target->bytes != 0 && target->embeds(part, offset % target->bytes);
  const auto holder = std::ranges::find_if(members, [&](const Member& member) {
    return offset >= member.offset && offset - member.offset < member.type->bytes;
  });
  return kind == Kind::Struct && holder != members.end() &&
         holder->type->embeds(part, offset - holder->offset);
}

}  // namespace memwalk
