#include <fmt/core.h>

#include "base/text.hpp"
#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/array_container.hpp"
#include "languages/dwarf/embedded_containers.hpp"
#include "languages/dwarf/flatten.hpp"
#include "languages/dwarf/node_container.hpp"
#include "languages/dwarf/rust_maps.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {

// The order of a struct's members is the compiler's choice, so every offset comes from the DWARF.
namespace {

using RustContents = ArrayContainer::Contents;

const DataType kByte{
    .kind = DataType::Kind::Byte, .language = SourceLanguage::Rust, .name = "u8", .bytes = 1};

std::unique_ptr<Container> makeRustArray(ArrayContainer::Description description, std::string name,
                                         const DataType& element, Layouts& layouts) {
  if (element.bytes == 0) return nullptr;
  const Type::Kind kind = description.isText ? Type::Kind::StringData : Type::Kind::ArrayData;
  return std::make_unique<ArrayContainer>(
      std::move(description),
      Elements(layouts,
               {.kind = kind, .name = std::move(name), .value = &element, .bytes = element.bytes}),
      layouts);
}

// Also a String and a VecDeque.
std::unique_ptr<Container> makeVec(const DataType& type, Layouts& layouts) {
  const bool isString = templateNameOf(type) == "String";
  const auto pointer = type.find("pointer");
  const auto capacity = type.find("cap");
  const auto length = type.find("len");
  const auto head = type.find("head");
  const auto tail = type.find("tail");  // before Rust 1.67, a VecDeque had that and no length
  if (!pointer || !capacity || (!length && (!head || !tail))) return nullptr;
  const auto read = [=](const Object& object) {
    RustContents contents{object.pointer(pointer->offset), object.word(capacity->offset)};
    if (head && contents.capacity != 0) contents.first = object.word((tail ? tail : head)->offset);
    contents.size = length ? object.word(length->offset)
                           : (object.word(head->offset) - contents.first) & (contents.capacity - 1);
    return contents;
  };
  return makeRustArray({.noun = isString ? "string" : "vector",
                        .language = SourceLanguage::Rust,
                        .pointerOffset = pointer->offset,
                        .read = read,
                        .isText = isString},
                       isString ? "String text" : displayName(type) + " storage",
                       isString ? kByte : type.argument(0), layouts);
}

// Box<[T]>, Box<str>, or with `isCounted` the same in an Arc or an Rc.
std::unique_ptr<Container> makeSlice(const DataType& type, bool isCounted, Layouts& layouts) {
  const auto pointer = type.find("data_ptr");
  const auto length = type.find("length");
  if (!pointer || !length) return nullptr;
  const DataType* element = &*pointer->type->target;
  if (isCounted) element = element->members.empty() ? &kByte : element->members.back().type;
  // A Path or a CStr is a struct around its bytes.
  if (element->bytes == 0) element = &kByte;
  const auto read = [=](const Object& object) {
    const uint64_t size = object.word(length->offset);
    return RustContents{object.pointer(pointer->offset), size, size};
  };
  const std::string name = displayName(type);
  return makeRustArray(
      {.noun = "slice",
       .language = SourceLanguage::Rust,
       .pointerOffset = pointer->offset,
       .read = read,
       .headerBytes =
           isCounted ? roundUp(uint64_t{2} * layouts.wordBytes(), element->alignment) : 0,
       .isText = name.ends_with("<str>")},
      name, *element, layouts);
}

std::unique_ptr<Container> makeLinkedList(const DataType& type, Layouts& layouts) {
  const auto head = type.find("head");
  const auto tail = type.find("tail");
  const auto length = type.find("len");
  if (!head || !tail || !length || head->type->variants.empty()) return nullptr;
  // The Some of an Option, whose niche is the node's pointer.
  const auto pointer = head->type->variants.back().fields.type->find("pointer");
  if (!pointer) return nullptr;
  const DataType& node = *pointer->type->target;
  const auto next = node.find("next");
  const auto element = node.find("element");
  if (!next || !element || element->type->bytes == 0) return nullptr;
  const auto inWords = [&](uint64_t bytes) {
    return static_cast<unsigned>(bytes / layouts.wordBytes());
  };
  return makeNodeContainer({.entries = {inWords(head->offset), inWords(tail->offset)},
                            .size = inWords(length->offset),
                            .links = {inWords(next->offset)}},
                           Elements(layouts, {.kind = Type::Kind::LinkedNode,
                                              .name = displayName(type) + " node",
                                              .value = element->type,
                                              .valueOffset = element->offset,
                                              .bytes = node.bytes}),
                           nullptr, layouts.wordBytes());
}

// Box<dyn T>, or the same in an Arc or an Rc. Its vtable says what it points to.
class TraitObject final : public Container {
 public:
  TraitObject(uint64_t pointer, uint64_t vtable, std::string_view counter, Layouts& layouts)
      : pointer_(pointer), vtable_(vtable), counter_(counter), layouts_(layouts) {}

  void visit(const Object& object, Walker& walker) const override {
    const std::optional<Block> block = walker.findBlock(object.pointer(pointer_));
    if (!block) return;
    walker.link(object, pointer_, object.route.label, PointerRole::Owning);
    walker.noteOwner(object, *block, !counter_.empty());
    const Layout* const layout = layoutOf(object);
    if (layout == nullptr) return;
    if (const auto value = walker.own(object, pointer_, object.route.label,
                                      {object.pointer(pointer_), layout->bytes, *layout}))
      walker.visitBlock(*value, *layout);
  }

  void check(const Object& object, ShapeCheck& check) const override {
    if (!layouts_.program().isInModule(object.pointer(vtable_))) return check.addMismatch();
    if (const Layout* layout = layoutOf(object))
      check.addBlock(object.pointer(pointer_), layout->bytes, layout->bytes);
  }

  Summary summarise(const Object& object) const override {
    return {.target = object.pointer(pointer_)};
  }
  bool isPointer() const override { return true; }

 private:
  const Layout* layoutOf(const Object& object) const {
    const Address vtable = object.pointer(vtable_);
    const DataType* const value = layouts_.program().isInModule(vtable)
                                      ? layouts_.program().typeOfTraitObject(vtable)
                                      : nullptr;
    if (value == nullptr) return nullptr;
    return counter_.empty()
               ? &layouts_.of(*value)
               : &layouts_.counted(counter_, *value, uint64_t{2} * layouts_.wordBytes());
  }

  uint64_t pointer_;
  uint64_t vtable_;
  std::string_view counter_;
  Layouts& layouts_;
};

// A pointer of two words. One of a single word needs no container.
std::unique_ptr<Container> makeWidePointer(const DataType& type, std::string_view counter,
                                           Layouts& layouts) {
  if (type.bytes != uint64_t{2} * layouts.wordBytes()) return nullptr;
  const auto vtable = type.find("vtable");
  if (!vtable) return makeSlice(type, !counter.empty(), layouts);
  return std::make_unique<TraitObject>(layouts.wordBytes() - vtable->offset, vtable->offset,
                                       counter, layouts);
}

// The locals of a suspended async function go by where it waits, as those of a frame do.
std::optional<Step> suspensionOf(const DataType& future, const DataType::Variant& variant) {
  if (!templateNameOf(future).starts_with("{async_") &&
      !templateNameOf(future).starts_with("{generator_"))
    return std::nullopt;
  const std::string name = displayName(future);
  const std::string_view function = std::string_view(name).substr(0, name.find('<'));
  const char* const file = dwarf_decl_file(variant.entry.die());
  return Step{.kind = Step::Kind::Local,
              .scope = std::string(function.substr(function.rfind(' ') + 1)),
              .file = std::string(baseName(file != nullptr ? file : "?")),
              .number = variant.entry.number(DW_AT_decl_line).value_or(0)};
}

TaggedCase caseOf(const DataType& type, const DataType::Variant& variant, Layouts& layouts) {
  const DataType& fields = *variant.fields.type;
  TaggedCase result{variant.tag, fields.entry.name()};
  const std::optional<Step> suspension = suspensionOf(type, variant);
  for (const DataType::Member& member : fields.members) {
    const std::string name = nameInPath(fields, member);
    Layout::Part part{name, variant.fields.offset + member.offset, member.type};
    const auto addStep = [&](Step step, const DataType& reached) {
      part.steps.push_back({layouts.labels().labelOf(std::move(step)), layouts.nameOf(reached)});
    };
    if (suspension) {
      Step local = *suspension;
      local.name = name;
      if (!member.name.starts_with("__awaitee")) addStep(std::move(local), *member.type);
    } else if (!isWrapper(type)) {
      addStep({Step::Kind::Field, std::string(result.name)}, name.empty() ? *member.type : type);
      if (!name.empty()) addStep({Step::Kind::Field, name}, *member.type);
    }
    result.parts.push_back(std::move(part));
  }
  return result;
}

std::unique_ptr<Container> makeEnum(const DataType& type, Layouts& layouts) {
  // A variant that can never exist has no tag either. The one that all other values stand for is
  // the largest, as the tag lies in its data.
  const auto bytesOf = [](const DataType::Variant* variant) {
    uint64_t bytes = 0;
    for (const DataType::Member& member : variant->fields.type->members)
      bytes += member.type->bytes;
    return bytes;
  };
  std::vector<TaggedCase> cases;
  const DataType::Variant* untagged = nullptr;
  for (const DataType::Variant& variant : type.variants) {
    if (type.tag && variant.tag) {
      cases.push_back(caseOf(type, variant, layouts));
    } else if (untagged == nullptr || bytesOf(&variant) > bytesOf(untagged)) {
      untagged = &variant;
    }
  }
  if (untagged != nullptr) cases.emplace_back(caseOf(type, *untagged, layouts)).tag.reset();
  return makeTaggedUnion(type.tag ? integerFieldOf(*type.tag) : IntegerField(), std::move(cases),
                         layouts);
}

// Bytes and BytesMut, which nearly every network service has. Each is a window on a block that
// others may share.
class ByteWindow final : public Container {
 public:
  ByteWindow(uint64_t pointer, uint64_t length, const Layout& storage)
      : pointer_(pointer), length_(length), storage_(storage) {}

  void visit(const Object& object, Walker& walker) const override {
    const std::optional<Block> block = walker.findBlock(object.pointer(pointer_));
    if (!block || object.word(length_) > block->range.end - object.pointer(pointer_)) return;
    walker.link(object, pointer_, object.route.label, PointerRole::Plain);
    walker.claims().claim(block->number, walker.layouts().heldBy(storage_, object.site),
                          Reason::Scalars, object.source.certainty);
  }
  void check(const Object& /*object*/, ShapeCheck& /*check*/) const override {}
  Summary summarise(const Object& object) const override {
    return {.elements = object.word(length_), .target = object.pointer(pointer_)};
  }

 private:
  uint64_t pointer_;
  uint64_t length_;
  const Layout& storage_;
};

std::unique_ptr<Container> makeBytes(const DataType& type, Layouts& layouts) {
  const std::string_view name = templateNameOf(type);
  const auto pointer = type.find("ptr");
  const auto length = type.find("len");
  if ((name != "Bytes" && name != "BytesMut") || !pointer || !length) return nullptr;
  const Type storage{
      .kind = Type::Kind::ArrayData, .name = fmt::format("{} storage", name), .isDeclared = true};
  return std::make_unique<ByteWindow>(pointer->offset, length->offset,
                                      layouts.compose(storage, {}, 1));
}

}  // namespace

std::unique_ptr<Container> makeRustContainer(const DataType& type, Layouts& layouts) {
  if (!type.variants.empty()) return makeEnum(type, layouts);
  if (type.name.starts_with("bytes::")) return makeBytes(type, layouts);
  if (!type.isOfLibrary()) return nullptr;
  const std::string_view name = templateNameOf(type);
  if (name == "Vec" || name == "String" || name == "VecDeque") return makeVec(type, layouts);
  if (name == "HashMap" || name == "HashSet" || name == "HashTable")
    return makeRustHashTable(type, layouts);
  if (name == "BTreeMap") return makeRustBTreeMap(type, layouts);
  if (name == "LinkedList") return makeLinkedList(type, layouts);
  if (name == "Box") return makeWidePointer(type, "", layouts);
  if (name == "Arc") return makeWidePointer(type, "Arc", layouts);
  if (name == "Rc") return makeWidePointer(type, "Rc", layouts);
  return nullptr;
}

}  // namespace memwalk::dwarf
