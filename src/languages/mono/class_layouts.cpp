#include "languages/mono/class_layouts.hpp"

#include "languages/mono/class_types.hpp"

namespace memwalk::mono {

bool ClassLayouts::isInCollections(const Class& type) {
  const std::string space = metadata_.namespaceOf(type);
  return space == "System.Collections" || space.starts_with("System.Collections.");
}

// An entry, a node or a table.
bool ClassLayouts::isPartOfCollection(const std::optional<Class>& type) {
  return type && isInCollections(*type) &&
         (type->outer() || metadata_.ownNameOf(*type) == "LinkedListNode`1" ||
          metadata_.ownNameOf(*type) == "TreeSet`1");
}

Label ClassLayouts::labelOf(const Class& owner, const Field& field) {
  const std::string name = metadata_.nameOf(field);
  if (isPartOfCollection(owner)) {
    const std::string_view word = std::string_view(name).substr(name.starts_with('_') ? 1 : 0);
    if (word == "key") return Label::key();
    if (word == "value" || word == "val" || word == "item" || word == "Item")
      return Label::element();
  }
  if (isInCollections(owner) && metadata_.ownNameOf(owner) != "KeyValuePair`2" &&
      (codeOfType(*target_.image, field.type) == TypeCode::Vector ||
       isPartOfCollection(metadata_.classOf(field.type))))
    return Label::part();
  return name.empty() ? Label::atOffset(field.offset) : names_.labels.field(name);
}

std::vector<Slot> ClassLayouts::slotsOfValue(Address type, Label label, unsigned depth) {
  if (metadata_.isReference(type)) return {{0, label, PointerRole::Owning}};
  if (metadata_.isNativePointer(type)) return {{0, label, PointerRole::Plain}};
  const std::optional<Class> value = metadata_.classOf(type);
  if (!value) return {};
  std::vector<Slot> slots = slotsOfObject(*value, depth + 1);
  for (Slot& slot : slots) {
    slot.offset -= kObjectHeaderBytes;
    if (label == Label::part() || label == Label::value()) continue;
    slot.label =
        slot.label == Label::part()
            ? label
            : names_.labels.labelOf(LabelTable::Chain{
                  label, numberOfClass(*value, target_, metadata_, names_.types), slot.label});
  }
  return slots;
}

// A struct's offsets are those of a boxed one. A class that contains itself finds no slots there.
const std::vector<Slot>& ClassLayouts::slotsOfObject(const Class& type, unsigned depth) {
  constexpr unsigned kDeepest = 64;
  const auto [known, isNew] = byClass_.try_emplace(type.address().value);
  std::vector<Slot>& result = known->second;
  if (!isNew || depth > kDeepest) return result;
  constexpr size_t kMostSlots = 1 << 16;
  std::vector<Slot> slots;
  if (const std::optional<Class> parent = type.parent()) slots = slotsOfObject(*parent, depth + 1);
  for (const Field& field : metadata_.fieldsOf(type, false)) {
    if (field.offset < kObjectHeaderBytes || slots.size() > kMostSlots) continue;
    for (Slot slot : slotsOfValue(field.type, labelOf(type, field), depth)) {
      slot.offset += field.offset;
      slots.push_back(slot);
    }
  }
  return result = std::move(slots);
}

const ClassLayout& ClassLayouts::ofVtable(Address vtable) {
  static const ClassLayout kNone;
  if (const auto known = byVtable_.find(vtable.value); known != byVtable_.end())
    return known->second;
  const std::optional<Class> type = Class::ofVtable(*target_.image, vtable);
  if (!type) return kNone;
  ClassLayout& layout = byVtable_[vtable.value];
  if (type->rank() == 0) {
    layout.slots = slotsOfObject(*type, 0);
  } else if (const auto element = type->elementBytes() != 0 ? type->element() : std::nullopt) {
    const Label label = isPartOfCollection(element) ? Label::part() : Label::element();
    layout = {slotsOfValue(element->type(), label), type->elementBytes()};
    std::erase_if(layout.slots,
                  [&](const Slot& slot) { return slot.offset >= layout.elementBytes; });
  }
  return layout;
}

}  // namespace memwalk::mono
