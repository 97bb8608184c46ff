#include "languages/dwarf/declared_pointer.hpp"

#include <fmt/core.h>

#include "debuginfo/dwarf/type_names.hpp"

namespace memwalk::dwarf {
namespace {

// `name` is that of the object, which is a `whole`.
std::optional<DeclaredPointer> pointerIn(const DataType& whole, uint64_t offset, std::string name) {
  const DataType* type = &whole;
  while (type->kind != DataType::Kind::Pointer) {
    if (type->kind == DataType::Kind::Array && type->target->bytes != 0) {
      type = &*type->target;
      name += fmt::format("[{}]", offset / type->bytes);
      offset %= type->bytes;
      continue;
    }
    const auto member = std::ranges::find_if(type->members, [&](const DataType::Member& each) {
      return offset - each.offset < each.type->bytes;
    });
    if (type->kind != DataType::Kind::Struct || member == type->members.end()) return std::nullopt;
    if (!member->name.empty() && !type->isOfLibrary()) name += "." + std::string(member->name);
    offset -= member->offset;
    type = member->type;
  }
  if (offset != 0) return std::nullopt;
  const DataType& pointee = *type->target;
  return DeclaredPointer{std::move(name), pointee.isAggregate() ? displayName(pointee) : ""};
}

}  // namespace

std::optional<DeclaredPointer> pointerInGlobal(Address place, DebugProgram& program) {
  for (DebugModule& module : program.modules()) {
    if (!module.module.data().contains(Range::sized(place, 1))) continue;
    const DwarfIndex& index = module.types.index();
    const DwarfIndex::Variable* last = nullptr;
    for (const DwarfIndex::Variable& variable : index.variables()) {
      if (!variable.isThreadLocal && variable.address + module.bias <= place.value)
        last = &variable;
    }
    if (last == nullptr) continue;
    const DataType& type = module.types.typeOf(last->entry.type());
    const uint64_t offset = place.value - module.bias - last->address;
    if (offset < type.bytes) return pointerIn(type, offset, std::string(last->entry.name()));
  }
  return std::nullopt;
}

std::optional<DeclaredPointer> pointerInBlock(uint64_t offset, const Layout& layout) {
  if (layout.isRepeated && layout.bytes != 0) offset %= layout.bytes;
  for (const Layout::Part& part : layout.parts) {
    if (offset - part.offset >= part.type->bytes) continue;
    return pointerIn(*part.type, offset - part.offset,
                     part.type->isAggregate() ? displayName(*part.type) : "an element");
  }
  return std::nullopt;
}

}  // namespace memwalk::dwarf
