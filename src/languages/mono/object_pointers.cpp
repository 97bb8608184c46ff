#include "languages/mono/object_pointers.hpp"

#include <set>

#include "languages/mono/class_layouts.hpp"

namespace memwalk::mono {
namespace {

class PointerReader {
 public:
  explicit PointerReader(const ModelSources& sources)
      : index_(sources.index),
        image_(*sources.program.target.image),
        metadata_(sources.program.target),
        layouts_(sources.program.target, metadata_, sources.names),
        pointers_(index_.size()) {}

  TypedPointers run() && {
    index_.forEach(0, index_.size(), [&](const Block& block) {
      if (block.traits.collected) readObject(block);
    });
    for (const Address address : classes_) {
      if (const std::optional<Class> owner = Class::at(image_, address)) readStatics(*owner);
    }
    // Of two static fields that lead to one object, the program's names it before the library's.
    std::stable_partition(pointers_.variables.begin(), pointers_.variables.end(),
                          [](const auto& each) { return !each.name.scope.starts_with("System."); });
    return std::move(pointers_);
  }

 private:
  void readObject(const Block& block) {
    const Address start = block.range.start;
    if (const Address vtable = image_.pointer(start); vtable != vtable_ || layout_ == nullptr) {
      vtable_ = vtable;
      layout_ = &layouts_.ofVtable(vtable);
      isRuntimeType_ = isOfRuntimeType(vtable);
    }
    if (isRuntimeType_)
      classes_.insert(image_.pointer(start + kObjectHeaderBytes) - Class::kTypeOffset);
    if (layout_->slots.empty()) return;
    if (layout_->elementBytes == 0) return readSlots(block, 0);
    const uint64_t length =
        std::min(lengthOfArray(image_, start), block.range.size() / layout_->elementBytes);
    for (uint64_t i = 0; i < length; ++i)
      readSlots(block, kArrayHeaderBytes + i * layout_->elementBytes);
  }

  void readSlots(const Block& block, uint64_t base) {
    for (const Slot& slot : layout_->slots) {
      const uint64_t offset = base + slot.offset;
      if (offset >= block.range.size() || !Label::atOffset(offset).isOffset() ||
          image_.word(block.range.start + offset) == 0)
        continue;
      pointers_.byChunk[block.number / TypedPointers::kChunkBlocks].push_back(
          {static_cast<uint32_t>(offset), slot.label,
           static_cast<uint16_t>(block.number % TypedPointers::kChunkBlocks), slot.role});
    }
  }

  // Mono makes a System.RuntimeType for each class that gets a vtable, so these objects lead to all
  // static fields. One's own vtable points at another.
  bool isOfRuntimeType(Address vtable) const {
    constexpr uint64_t kTypeObjectOffset = 24;
    return vtable && image_.pointer(image_.pointer(vtable + kTypeObjectOffset)) == vtable;
  }

  // A class has a vtable in each application domain, and that ends with its static data's address.
  void readStatics(const Class& owner) {
    constexpr uint64_t kSlotsOffset = 72;
    const std::vector<Field> fields = metadata_.fieldsOf(owner, true);
    const Address vtables = owner.runtimeInfo();
    const uint64_t lastDomain = image_.word(vtables) & 0xffff;
    for (uint64_t domain = 0; vtables && !fields.empty() && domain <= lastDomain; ++domain) {
      const Address vtable = image_.pointer(vtables + 8 + domain * 8);
      if (image_.pointer(vtable) != owner.address()) continue;
      const Address data = image_.pointer(vtable + kSlotsOffset + owner.vtableSlots() * 8);
      for (const Field& field : fields) readStatic(owner, field, data + field.offset);
    }
  }

  void readStatic(const Class& owner, const Field& field, Address place) {
    TypedPointers::Variable variable;
    for (const Slot& slot : layouts_.slotsOfValue(field.type, Label::value())) {
      if (const Address value = image_.pointer(place + slot.offset))
        variable.pointers.push_back({place + slot.offset, value, slot.label, slot.role});
    }
    if (variable.pointers.empty()) return;
    variable.name = {Step::Kind::Global, metadata_.nameOf(field), metadata_.nameOf(owner)};
    if (!variable.name.name.empty()) pointers_.variables.push_back(std::move(variable));
  }

  const BlockIndex& index_;
  const Image& image_;
  Metadata metadata_;
  ClassLayouts layouts_;
  TypedPointers pointers_;
  std::set<Address> classes_;
  // Of the last object.
  Address vtable_;
  const ClassLayout* layout_ = nullptr;
  bool isRuntimeType_ = false;
};

}  // namespace

TypedPointers readPointers(const ModelSources& sources) { return PointerReader(sources).run(); }

}  // namespace memwalk::mono
