#include "languages/dwarf/layouts.hpp"

#include <fmt/core.h>

#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/embedded_containers.hpp"
#include "languages/dwarf/flatten.hpp"

namespace memwalk::dwarf {
namespace {

using TargetKind = Pointer::Target::Kind;

Type declaredType(Type::Kind kind, std::string name) {
  return {.kind = kind, .name = std::move(name), .isDeclared = true};
}

// A stream is named by its shape. An iterator points at a node, but has the type of its links.
bool isOpaque(const DataType& type) {
  return type.name == "_IO_FILE" || type.name == "__dirstream" ||
         (type.language == SourceLanguage::Cxx && type.isOfLibrary() &&
          templateNameOf(type).starts_with('_') && !isPolymorphic(type));
}

}  // namespace

bool isLink(const DataType& type) {
  return type.kind == DataType::Kind::Struct && !type.members.empty() &&
         std::ranges::all_of(type.members, [&](const DataType::Member& member) {
           if (member.type->kind != DataType::Kind::Pointer) return false;
           const DataType& target = *member.type->target;
           return &target == &type ||
                  (target.kind == DataType::Kind::Pointer && &*target.target == &type);
         });
}

bool isPolymorphic(const DataType& type) {
  return type.hasVtable || !type.virtualBases.empty() ||
         (!type.members.empty() && type.members.front().name.empty() &&
          isPolymorphic(*type.members.front().type));
}

Layouts::Layouts(DebugProgram& program, HeapNames& names, const HintTable& hints)
    : program_(program), names_(names), hints_(hints), routes_(names) {}

Layout& Layouts::add(Layout layout) {
  layout.number = static_cast<uint32_t>(layouts_.size() + 1);
  return layouts_.emplace_back(std::move(layout));
}

Layout& Layouts::compose(Type name, std::vector<Layout::Part> parts, uint64_t bytes) {
  Layout layout{
      .name = names_.types.numberOf(std::move(name)), .bytes = bytes, .parts = std::move(parts)};
  flatten(layout, *this);
  return add(std::move(layout));
}

TypeNumber Layouts::nameOf(const DataType& type) {
  TypeNumber& number = typeNames_[&type];
  if (number == 0)
    number = names_.types.numberOf(declaredType(Type::Kind::Class, displayName(type)));
  return number;
}

const Layout* Layouts::findCounted(const DataType& type) {
  if (!type.isOfLibrary() || type.argument(0).bytes == 0) return nullptr;
  const std::string_view name = templateNameOf(type);
  const uint64_t word = wordBytes();
  if (name == "_Sp_counted_ptr_inplace")
    return &counted("make_shared", type.argument(0), word + 2 * sizeof(int32_t));
  if (name == "__shared_ptr_emplace") return &counted("make_shared", type.argument(0), 3 * word);
  if (name == "__func") return &counted("std::function", type.argument(0), word);
  if (name == "ArcInner") return &counted("Arc", type.argument(0), 2 * word);
  if (name == "RcBox" || name == "RcInner") return &counted("Rc", type.argument(0), 2 * word);
  return nullptr;
}

const Layout& Layouts::of(const DataType& type) {
  if (const auto known = objects_.find(&type); known != objects_.end()) return *known->second;
  const Layout* layout = findCounted(type);
  if (layout == nullptr) {
    Layout& plain = compose(names_.types[nameOf(type)], {{"", 0, &type}}, type.bytes);
    plain.isLink = isLink(type);
    // Only a whole object has its virtual bases where its vtable says.
    if (auto bases = makeVirtualBases(type, *this))
      plain.slots.push_back({.container = virtualBases_.emplace_back(std::move(bases)).get()});
    layout = &plain;
  }
  return *(objects_[&type] = layout);
}

// Weak pointers keep the block of make_shared after its object has been destroyed.
const Layout& Layouts::ofObjectAt(const DataType& type, Address object) {
  const Layout& layout = of(type);
  if (layout.type() == &type) return layout;
  const std::string_view name = templateNameOf(type);
  const uint64_t owners = program_.program().target.image->word(object + wordBytes());
  const bool isDestroyed = name == "_Sp_counted_ptr_inplace" ? static_cast<uint32_t>(owners) == 0
                           : name == "__shared_ptr_emplace"  ? static_cast<int32_t>(owners) == -1
                                                             : false;
  if (!isDestroyed) return layout;
  const Layout*& known = destroyed_[&layout];
  if (known != nullptr) return *known;
  const std::string shown = names_.types[layout.name].name + " that only weak_ptrs keep";
  return *(known = &compose(declaredType(Type::Kind::Class, shown), {}, layout.bytes));
}

const Layout& Layouts::arrayOf(const DataType& element) {
  if (const auto known = arrays_.find(&element); known != arrays_.end()) return *known->second;
  const bool isText = element.kind == DataType::Kind::Byte;
  Layout& layout =
      compose(declaredType(isText ? Type::Kind::StringData : Type::Kind::Array,
                           displayName(element) + "[]"),
              {{"", 0, &element, {{Label::element(), nameOf(element)}}}}, element.bytes);
  layout.isRepeated = true;
  return *(arrays_[&element] = &layout);
}

const Layout& Layouts::beginningWith(const Layout& layout) {
  const Layout*& known = beginnings_[&layout];
  if (known != nullptr) return *known;
  Type name = declaredType(Type::Kind::Class, names_.types[layout.name].name + " and more");
  name.guessed = true;
  Layout larger = layout;
  larger.name = names_.types.numberOf(std::move(name));
  return *(known = &add(std::move(larger)));
}

const Layout& Layouts::counted(std::string_view name, const DataType& value, uint64_t headerBytes) {
  if (const auto known = counted_.find({&value, name}); known != counted_.end())
    return *known->second;
  Type type = declaredType(Type::Kind::Class, fmt::format("{}<{}>", name, displayName(value)));
  type.elementName = displayName(value);
  const uint64_t offset = roundUp(headerBytes, value.alignment);
  Layout& layout =
      compose(std::move(type), {{"", offset, &value}}, roundUp(offset + value.bytes, wordBytes()));
  layout.hasReferenceCounts = value.language == SourceLanguage::Rust;
  if (layout.hasReferenceCounts) {
    layout.checks.push_back({0, Layout::Check::Kind::ReferenceCount});
    layout.checks.push_back({wordBytes(), Layout::Check::Kind::ReferenceCount});
  }
  return *(counted_[{&value, name}] = &layout);
}

const Layout& Layouts::heldBy(const Layout& layout, Site site) {
  if (site == 0) return layout;
  const Layout*& known = held_[uint64_t{layout.number} << 32 | site];
  if (known != nullptr) return *known;
  Type name = names_.types[layout.name];
  name.heldBy = routes_.nameOf(site);
  Layout named = layout;
  named.name = names_.types.numberOf(std::move(name));
  return *(known = &add(std::move(named)));
}

const Container* Layouts::containerOf(const DataType& type) {
  if (!type.isAggregate() && type.kind != DataType::Kind::Array) return nullptr;
  const auto [known, isNew] = containers_.try_emplace(&type);
  std::unique_ptr<Container>& container = known->second;
  if (!isNew) return container.get();
  container = type.kind == DataType::Kind::Array      ? makeEmbeddedArray(type, *this)
              : type.language == SourceLanguage::Rust ? makeRustContainer(type, *this)
                                                      : makeCxxContainer(type, *this);
  if (container) container->type = nameOf(type);
  return container.get();
}

const Pointer& Layouts::pointerOf(const DataType& type) { return *of(type).slots.front().pointer; }

const Container* Layouts::doubtfulOf(const DataType& type) {
  std::unique_ptr<Container>& container = doubtful_[&type];
  if (!container && !of(type).slots.empty()) container = makeDoubtful(of(type));
  return container.get();
}

bool Layouts::isPointer(const DataType& type) {
  const Layout& layout = of(type);
  if (layout.slots.size() != 1 || layout.type() != &type) return false;
  const Slot& slot = layout.slots.front();
  return slot.steps.empty() &&
         (slot.container != nullptr ? slot.container->isPointer() : slot.pointer->type != nullptr);
}

Pointer::Target Layouts::findTarget(const Pointer& pointer) {
  Pointer::Target target{.choices = pointer.choices};
  if (pointer.type == nullptr || pointer.type->kind != DataType::Kind::Pointer) return target;
  const DataType& type = *pointer.type->target;
  if (target.choices.empty()) target.choices = hints_.choicesFor(type);
  if (isOpaque(type) || type.name == "function") {
    target.kind = isOpaque(type) ? TargetKind::Opaque : TargetKind::Function;
  } else if (type.isAggregate() || type.kind == DataType::Kind::Pointer ||
             type.kind == DataType::Kind::Array) {
    target.kind = isPolymorphic(type) ? TargetKind::Polymorphic : TargetKind::Object;
    target.layout = &of(type);
  } else if (type.language == SourceLanguage::Rust && pointer.role == PointerRole::Owning) {
    target = {TargetKind::Object, &of(type)};
  } else if (type.kind != DataType::Kind::Unknown && type.language != SourceLanguage::Rust) {
    target.kind = TargetKind::Scalars;
    target.layout = &arrayOf(type);
    target.mayHaveHeader = pointer.type->isAlias && type.kind == DataType::Kind::Byte;
  }
  if (target.mayHaveHeader) {
    const Layout*& named = strings_[pointer.type->name];
    if (named == nullptr)
      named = &compose(declaredType(Type::Kind::StringData, pointer.type->name), {}, 1);
    target.layout = named;
  }
  // A struct that ends in a flexible array may have no size of its own.
  if (target.layout != nullptr && target.layout->bytes == 0 && !target.layout->flexibleMember)
    target.kind = TargetKind::Anything;
  return target;
}

}  // namespace memwalk::dwarf
