#include "languages/dwarf/rust_maps.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <bit>

#include "debuginfo/dwarf/type_names.hpp"
#include "languages/dwarf/array_container.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {
namespace {

// hashbrown's table. Its pointer is to the control bytes, and the entries lie below those, the
// first one nearest.
class RustHashTable final : public Container {
 public:
  struct Offsets {
    uint64_t control;
    uint64_t mask;
    uint64_t items;
  };

  RustHashTable(Offsets offsets, Elements entries, uint64_t alignment, uint64_t groupBytes)
      : offsets_(offsets),
        entries_(std::move(entries)),
        groupBytes_(groupBytes),
        alignment_(std::max(alignment, groupBytes)) {}

  void visit(const Object& object, Walker& walker) const override {
    const std::optional<Range> table = tableOf(object);
    if (!table) return;
    const uint64_t buckets = object.word(offsets_.mask) + 1;
    const uint64_t items = object.word(offsets_.items);
    const Layout& layout = entries_.layout();
    const bool areObjects = !entries_.areBytes() && !entries_.arePointers();
    std::optional<Object> block =
        walker.own(object, offsets_.control, entries_.labelFrom(object, walker),
                   {table->start, table->size(), layout, areObjects ? items : 1});
    if (!block) return;
    // A table that has just grown is seven sixteenths full.
    const uint64_t needed = std::min(buckets, items * 16 / 7) * entries_.bytes();
    walker.noteCapacity(object,
                        {"hash table",
                         SourceLanguage::Rust,
                         needed,
                         {table->start + needed, table->start + buckets * entries_.bytes()}});
    block->site = entries_.siteIn(object);
    const uint64_t control = object.pointer(offsets_.control) - table->start;
    constexpr uint64_t kFirstUnused = 0x80;
    for (uint64_t i = 0; i < buckets && !layout.slots.empty(); ++i) {
      if (block->integer(control + i, 1) < kFirstUnused)
        walker.visitBlock(block->at(control - (i + 1) * entries_.bytes()), layout);
    }
  }

  void check(const Object& object, ShapeCheck& check) const override {
    if (object.word(offsets_.mask) == 0 && object.word(offsets_.items) == 0) return;
    const std::optional<Range> table = tableOf(object);
    table ? check.addBlock(table->start, table->size(), table->size()) : check.addMismatch();
  }

  Summary summarise(const Object& object) const override { return {object.word(offsets_.items)}; }

 private:
  std::optional<Range> tableOf(const Object& object) const {
    const uint64_t buckets = object.word(offsets_.mask) + 1;
    if (buckets == 1 || !std::has_single_bit(buckets) || object.word(offsets_.items) > buckets ||
        !isSoundSize(buckets, entries_.bytes()))
      return std::nullopt;
    const Address control = object.pointer(offsets_.control);
    return Range{control - roundUp(buckets * entries_.bytes(), alignment_),
                 control + buckets + groupBytes_};
  }

  Offsets offsets_;
  Elements entries_;
  uint64_t groupBytes_;
  uint64_t alignment_;
};

// A node above the leaves is a leaf and then its edges.
class RustBTreeMap final : public Container {
 public:
  struct Offsets {
    uint64_t root;
    uint64_t height;
    uint64_t length;
    uint64_t keys;  // these in a node
    uint64_t count;
    uint64_t edges;
    uint64_t capacity;
  };

  RustBTreeMap(Offsets offsets, Elements values, const DataType& key, Layouts& layouts)
      : offsets_(offsets), values_(std::move(values)), key_(key), layouts_(layouts) {}

  void visit(const Object& object, Walker& walker) const override {
    constexpr uint64_t kHighest = 32;
    const uint64_t height = object.word(offsets_.height);
    if (!object.pointer(offsets_.root) || height > kHighest) return;
    visitNode(object, offsets_.root, values_.labelFrom(object, walker), height, walker,
              values_.siteIn(object));
  }

  void check(const Object& object, ShapeCheck& check) const override {
    const uint64_t bytes = bytesOfNode(object.word(offsets_.height));
    if (const Address root = object.pointer(offsets_.root)) check.addBlock(root, bytes, bytes);
  }

  Summary summarise(const Object& object) const override { return {object.word(offsets_.length)}; }

 private:
  uint64_t bytesOfNode(uint64_t height) const {
    return offsets_.edges + (height == 0 ? 0 : (offsets_.capacity + 1) * layouts_.wordBytes());
  }

  const Layout& keys() const {
    if (keys_ != nullptr) return *keys_;
    const Label step = values_.arePointers() ? Label::key() : layouts_.labels().field("key");
    return *(keys_ = &layouts_.compose({}, {{"", 0, &key_, {{step, layouts_.nameOf(key_)}}}},
                                       key_.bytes));
  }

  void visitNode(const Object& from, uint64_t offset, Label label, uint64_t height, Walker& walker,
                 Site site) const {
    const Address start = from.pointer(offset);
    const uint64_t count =
        std::min(walker.image().integer(start + offsets_.count, 2).value_or(0), offsets_.capacity);
    const Layout& values = values_.layout();
    const bool arePointers = values_.arePointers();
    std::optional<Object> node = walker.own(
        from, offset, label, {start, bytesOfNode(height), values, arePointers ? 1 : count});
    if (!node) return;
    node->site = site;
    walker.visitBlock(node->at(offsets_.keys), keys(), count);
    for (uint64_t i = 0; i < count; ++i)
      walker.visitBlock(node->at(i * values.parts.back().type->bytes), values);
    for (uint64_t edge = 0; height != 0 && edge <= count; ++edge) {
      visitNode(*node, offsets_.edges + edge * layouts_.wordBytes(),
                arePointers ? Label::part() : Label::element(), height - 1, walker, site);
    }
  }

  Offsets offsets_;
  Elements values_;
  const DataType& key_;
  Layouts& layouts_;
  mutable const Layout* keys_ = nullptr;
};

}  // namespace

std::unique_ptr<Container> makeRustHashTable(const DataType& type, Layouts& layouts) {
  const auto table = type.find("table");
  const auto control = type.find("ctrl");
  const auto mask = type.find("bucket_mask");
  const auto items = type.find("items");
  if (!table || !control || !mask || !items) return nullptr;
  const DataType& entry = table->type->argument(0);
  const auto key = entry.find("__0");
  const auto value = entry.find("__1");
  if (entry.bytes == 0) return nullptr;

  Elements::Parts parts{.kind = Type::Kind::ArrayData,
                        .name = displayName(type) + " table",
                        .value = &entry,
                        .bytes = entry.bytes};
  if (entry.name.starts_with('(') && entry.members.size() == 2 && key && value) {
    const bool isSet = value->type->bytes == 0;
    std::tie(parts.value, parts.valueOffset) =
        isSet ? std::pair(key->type, key->offset) : std::pair(value->type, value->offset);
    if (!isSet) std::tie(parts.key, parts.keyOffset) = std::pair(key->type, key->offset);
  }
  // It looks at as many control bytes at once as the vector registers hold.
  const bool hasWideGroups = layouts.program().program().target.arch->elfMachine != EM_AARCH64;
  return std::make_unique<RustHashTable>(
      RustHashTable::Offsets{control->offset, mask->offset, items->offset},
      Elements(layouts, std::move(parts)), entry.alignment, hasWideGroups ? 16 : 8);
}

std::unique_ptr<Container> makeRustBTreeMap(const DataType& type, Layouts& layouts) {
  const auto root = type.find("root");
  const auto length = type.find("length");
  if (!root || !length || root->type->variants.empty()) return nullptr;
  // The Some of an Option, whose niche is the node's pointer.
  const DataType& reference = *root->type->variants.back().fields.type;
  const auto height = reference.find("height");
  const auto pointer = reference.find("pointer");
  if (!height || !pointer) return nullptr;
  const DataType& leaf = *pointer->type->target;
  const auto keys = leaf.find("keys");
  const auto values = leaf.find("vals");
  const auto count = leaf.find("len");
  constexpr uint64_t kLargestCapacity = 64;
  if (!keys || !values || !count || keys->type->count.value_or(0) - 1 >= kLargestCapacity)
    return nullptr;

  const bool isSet = type.argument(1).bytes == 0;
  const DataType& value = type.argument(isSet ? 0 : 1);
  const std::string name =
      isSet ? fmt::format("BTreeSet<{}>", displayName(value)) : displayName(type);
  return std::make_unique<RustBTreeMap>(
      RustBTreeMap::Offsets{root->offset + pointer->offset, root->offset + height->offset,
                            length->offset, keys->offset, count->offset, leaf.bytes,
                            *keys->type->count},
      Elements(layouts, {.kind = Type::Kind::LinkedNode,
                         .name = name + " node",
                         .value = &value,
                         .valueOffset = isSet ? keys->offset : values->offset,
                         .bytes = leaf.bytes}),
      isSet ? *TypeLink() : type.argument(0), layouts);
}

}  // namespace memwalk::dwarf
