#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/array_container.hpp"
#include "languages/dwarf/cxx_node_containers.hpp"
#include "languages/dwarf/embedded_containers.hpp"
#include "languages/dwarf/pointer_follower.hpp"

namespace memwalk::dwarf {
namespace {

using ArrayContents = ArrayContainer::Contents;

std::unique_ptr<Container> makeVector(const DataType& type, Layouts& layouts) {
  const DataType& element = type.argument(0);
  const uint64_t word = layouts.wordBytes();
  const uint64_t each = element.bytes;
  if (type.bytes != 3 * word || each == 0 || element.kind == DataType::Kind::Bool) return nullptr;
  const auto read = [=](const Object& object) {
    const Address start = object.pointer(0);
    return ArrayContents{start, (object.pointer(2 * word) - start) / each,
                         (object.pointer(word) - start) / each};
  };
  return std::make_unique<ArrayContainer>(
      ArrayContainer::Description{"vector", SourceLanguage::Cxx, 0, read},
      Elements(layouts, {.kind = Type::Kind::ArrayData,
                         .name = displayName(type) + " storage",
                         .value = &element,
                         .bytes = each}),
      layouts);
}

// It may be only declared, so its characters go by its name.
std::unique_ptr<Container> makeString(const DataType& type, bool isOfLibcxx, Layouts& layouts) {
  const uint64_t word = layouts.wordBytes();
  if (type.name.find("basic_string<char,") == std::string::npos ||
      type.bytes != (isOfLibcxx ? 3 * word : 2 * word + 16))
    return nullptr;
  const auto readLibstdcxx = [=](const Object& object) {
    const Address start = object.pointer(0);
    const bool isShort = start == object.address + 2 * word;
    return ArrayContents{start, isShort ? 0 : object.word(2 * word), object.word(word), 0, isShort};
  };
  const auto readLibcxx = [=](const Object& object) {
    const uint64_t first = object.word(0);
    if (first % 2 == 0) return ArrayContents{object.address + 1, 0, first % 256 / 2, 0, true};
    return ArrayContents{object.pointer(2 * word), first - 2, object.word(word)};
  };
  ArrayContainer::Description description{.noun = "string",
                                          .language = SourceLanguage::Cxx,
                                          .pointerOffset = isOfLibcxx ? 2 * word : 0,
                                          .read = readLibstdcxx,
                                          .terminators = 1,
                                          .isText = true};
  if (isOfLibcxx) description.read = readLibcxx;
  return std::make_unique<ArrayContainer>(std::move(description),
                                          Elements(layouts, {.kind = Type::Kind::StringData,
                                                             .name = "std::string text",
                                                             .value = &DataType::character(),
                                                             .bytes = 1}),
                                          layouts);
}

// The object, and then the control block, which make_shared puts the object in.
class SharedPointer final : public Container {
 public:
  SharedPointer(const DataType& pointer, bool isOfLibcxx, Layouts& layouts)
      : pointer_{.type = &pointer, .role = PointerRole::Owning, .isCounted = true},
        word_(layouts.wordBytes()),
        headerBytes_(isOfLibcxx ? 3 * word_ : word_ + 2 * sizeof(int32_t)),
        control_(layouts.compose({.kind = Type::Kind::Internal,
                                  .name = "std::shared_ptr control block",
                                  .isDeclared = true},
                                 {}, headerBytes_)) {}

  void visit(const Object& object, Walker& walker) const override {
    const std::optional<Block> control = walker.findBlock(object.pointer(word_));
    const std::optional<Block> target = walker.findBlock(object.pointer(0));
    if (control && target && control->number == target->number)
      return visitMadeShared(object, *control, walker);
    if (target)
      walker.follower().follow({object, object, 0}, ownerOf(object, control, walker), *target);
    constexpr uint64_t kMostForDeleter = 32;
    if (control) {
      walker.own(object, word_, object.route.label,
                 {control->range.start, headerBytes_, control_, 1, word_ + kMostForDeleter});
    }
  }

  void check(const Object& object, ShapeCheck& check) const override {
    if (object.pointer(word_)) check.addBlock(object.pointer(word_), headerBytes_, kGiB);
  }
  Summary summarise(const Object& object) const override { return {.target = object.pointer(0)}; }
  bool isPointer() const override { return true; }

 private:
  // It may have been converted to point at a base or a member. The control block has the pointer
  // as it was given, and its class says of what type.
  const Pointer& ownerOf(const Object& object, const std::optional<Block>& control,
                         Walker& walker) const {
    if (!control || walker.image().word(control->range.start + headerBytes_) != object.word(0))
      return pointer_;
    const auto found =
        walker.layouts().program().classOf(walker.image().pointer(control->range.start));
    if (!found || found->type == nullptr ||
        found->type->argument(0).kind != DataType::Kind::Pointer)
      return pointer_;
    const DataType& given = found->type->argument(0);
    return owners_
        .try_emplace(&given,
                     Pointer{.type = &given, .role = PointerRole::Owning, .isCounted = true})
        .first->second;
  }

  void visitMadeShared(const Object& object, const Block& block, Walker& walker) const {
    walker.link(object, 0, object.route.label, PointerRole::Owning);
    walker.link(object, word_, object.route.label, PointerRole::Owning);
    walker.noteOwner(object, block, true);
    if (walker.claims()[block.number].reason() == Reason::Owner ||
        walker.follower().followVtable(block, block.range.start, object.source.certainty))
      return;
    // The control block's class is in a module with no debug information.
    const DataType& value = *pointer_.type->target;
    if (value.bytes == 0 || isPolymorphic(value)) return;
    const Layout& layout = walker.layouts().counted("make_shared", value, headerBytes_);
    if (object.pointer(0) != block.range.start + layout.parts.front().offset) return;
    if (const auto made = walker.own(object, word_, object.route.label,
                                     {block.range.start, layout.bytes, layout}))
      walker.visitBlock(*made, layout);
  }

  Pointer pointer_;
  mutable std::map<const DataType*, Pointer> owners_;
  uint64_t word_;
  uint64_t headerBytes_;
  const Layout& control_;
};

// It has only numbers and pointers, and declares no constructor or destructor.
bool isTriviallyCopied(const DataType& type) {
  bool declaresAny = false;
  type.entry.forEachChild([&](const Entry& child) {
    const std::string_view name = child.name();
    declaresAny =
        declaresAny || (child.tag() == DW_TAG_subprogram && !child.has(DW_AT_artificial) &&
                        (name.starts_with('~') || name == templateNameOf(type)));
  });
  return !declaresAny &&
         std::ranges::none_of(type.members, &DataType::isAggregate, &DataType::Member::type);
}

// libstdc++'s. Two words hold a small callable or point to a large one, and the function that
// manages it is a member of a template that has its type.
class Function final : public Container {
 public:
  void visit(const Object& object, Walker& walker) const override {
    Layouts& layouts = walker.layouts();
    const uint64_t room = uint64_t{2} * layouts.wordBytes();
    const Address manager = object.pointer(room);
    const DataType* const handler =
        layouts.program().isInModule(manager) ? layouts.program().classOfMethod(manager) : nullptr;
    if (handler == nullptr || handler->arguments.empty() ||
        !handler->arguments.back()->isAggregate())
      return;
    const Layout& callable = layouts.of(*handler->arguments.back());
    if (callable.bytes <= room && isTriviallyCopied(*handler->arguments.back()))
      return walker.visitMembers(object, callable);
    // A small one is in a block only if copying it takes code, as it surely does with an owner.
    if (callable.bytes <= room && std::ranges::none_of(callable.slots, [](const Slot& slot) {
          return slot.container != nullptr || slot.pointer->role == PointerRole::Owning;
        }))
      return;
    if (const auto block = walker.own(object, 0, object.route.label,
                                      {object.pointer(0), callable.bytes, callable}))
      walker.visitBlock(*block, callable);
  }
  void check(const Object& /*object*/, ShapeCheck& /*check*/) const override {}
  Summary summarise(const Object& /*object*/) const override { return {}; }
  bool isPointer() const override { return true; }
};

// libc++'s. After its room for a small callable, it points at one with a vtable.
class LibcxxFunction final : public Container {
 public:
  explicit LibcxxFunction(uint64_t offset) : offset_(offset) {}

  void visit(const Object& object, Walker& walker) const override {
    const Address callable = object.pointer(offset_);
    const std::optional<Block> block = walker.findBlock(callable);
    if (block && callable != object.address)
      walker.follower().follow({object.at(offset_), object, offset_}, pointer_, *block);
  }
  void check(const Object& /*object*/, ShapeCheck& /*check*/) const override {}
  Summary summarise(const Object& /*object*/) const override { return {}; }
  bool isPointer() const override { return true; }

 private:
  uint64_t offset_;
  Pointer pointer_{.role = PointerRole::Owning};
};

// Both libraries have the value first, and then the tag.
std::unique_ptr<Container> makeOptional(const DataType& type, Layouts& layouts) {
  const DataType& value = type.argument(0);
  if (value.bytes == 0 || value.bytes >= type.bytes) return nullptr;
  return makeTaggedUnion({static_cast<int64_t>(value.bytes)},
                         {{0, "nullopt"}, {1, "", {{"", 0, &value}}}}, layouts);
}

// g++ leaves out a variant's arguments, but each level of its union has one alternative.
std::vector<const DataType*> alternativesOf(const DataType& variant) {
  std::vector<const DataType*> types;
  for (const TypeLink& argument : variant.arguments) types.push_back(&*argument);
  if (!types.empty()) return types;
  for (auto level = variant.find("_M_u"); level; level = level->type->find("_M_rest")) {
    if (const auto first = level->type->find("_M_first"))
      types.push_back(&first->type->argument(0));
  }
  return types;
}

std::unique_ptr<Container> makeVariant(const DataType& type, Layouts& layouts) {
  std::optional<DataType::Member> index = type.find("_M_index");
  if (!index) index = type.find("__index");
  if (!index) index = type.find("__index_");
  if (!index) return nullptr;
  std::vector<TaggedCase> cases = {{std::nullopt, "valueless"}};
  for (const DataType* alternative : alternativesOf(type))
    cases.push_back({cases.size() - 1, "", {{"", 0, alternative}}});
  return makeTaggedUnion(integerFieldOf(*index), std::move(cases), layouts);
}

}  // namespace

std::unique_ptr<Container> makeCxxContainer(const DataType& type, Layouts& layouts) {
  if (!type.isOfLibrary()) return nullptr;
  const std::string_view name = templateNameOf(type);
  const bool isOfLibcxx = type.name.starts_with("std::__1::");
  if (name == "vector") return makeVector(type, layouts);
  if (name == "basic_string") return makeString(type, isOfLibcxx, layouts);
  if (name == "optional") return makeOptional(type, layouts);
  if (name == "variant") return makeVariant(type, layouts);
  if (name == "function" && !isOfLibcxx) return std::make_unique<Function>();
  if (name == "function" && type.bytes >= uint64_t{5} * layouts.wordBytes())
    return std::make_unique<LibcxxFunction>(type.bytes - type.alignment);
  if (name == "shared_ptr") {
    const std::optional<DataType::Member> pointer = type.find(isOfLibcxx ? "__ptr_" : "_M_ptr");
    return pointer ? std::make_unique<SharedPointer>(*pointer->type, isOfLibcxx, layouts) : nullptr;
  }
  return makeCxxNodeContainer(type, isOfLibcxx, layouts);
}

}  // namespace memwalk::dwarf
