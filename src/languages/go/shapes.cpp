#include "languages/go/shapes.hpp"

#include <fmt/core.h>

namespace memwalk::go {
namespace {

constexpr unsigned kDeepestNesting = 24;
constexpr size_t kMostSlots = 1 << 14;

Type describe(const Shape& shape, Form form) {
  using enum Type::Kind;
  const std::string name(shape.name);
  if (shape.isBucket) return {Builtin, "map" + name.substr(name.find('['))};
  if (form == Form::Array) return {ArrayData, "[]" + name};
  if (form != Form::One) return {Builtin, "chan " + name};
  return {shape.type.kind() == Kind::Struct ? Class : Builtin, name};
}

}  // namespace

Shape* Shapes::at(Address type) {
  if (const auto known = shapes_.find(type.value); known != shapes_.end()) return &known->second;
  const std::optional<GoType> found = binary_.typeAt(type);
  if (!found) return nullptr;
  const std::string_view name = found->name();
  const Shape shape{*found, name, found->size(),
                    name.starts_with("map.bucket[") || name.starts_with("map.group["),
                    name == "runtime.g" || name == "runtime.m" || name == "runtime.p"};
  return &shapes_.emplace(type.value, shape).first->second;
}

TypeNumber Shapes::numberOf(Shape& shape, Form form, bool guessed) {
  TypeNumber& number = shape.numbers.at(2 * static_cast<size_t>(form) + (guessed ? 1 : 0));
  if (number == 0) {
    Type type = describe(shape, form);
    type.guessed = guessed;
    type.isDeclared = true;
    number = names_.types.numberOf(std::move(type));
  }
  return number;
}

Label Shapes::join(Label first, Shape& between, Label last) {
  if (first == Label::value()) return last;
  return names_.labels.labelOf(LabelTable::Chain{first, numberOf(between, Form::One, false), last});
}

const Slots& Shapes::slotsOf(Shape& shape, Label prefix, unsigned depth) {
  const auto [known, isNew] = shape.slots.try_emplace(prefix);
  if (!isNew) return known->second;
  // A damaged type may contain itself, and then finds no slots there.
  Slots slots;
  if (shape.isBucket) {
    flattenBucket(shape, slots);
  } else {
    flatten(shape, {.label = prefix}, depth, slots);
  }
  return known->second = std::move(slots);
}

void Shapes::flatten(Shape& shape, Slot place, unsigned depth, Slots& slots) {
  const GoType& type = shape.type;
  if (!type.hasPointers() || depth > kDeepestNesting || slots.size() >= kMostSlots) return;
  place.kind = type.kind();
  switch (type.kind()) {
    case Kind::Struct: return flattenStruct(shape, place, depth, slots);
    case Kind::Array:
      place.target = at(type.element());
      if (place.target == nullptr || place.target->size == 0 || place.target->size > shape.size)
        return;
      place.length = shape.size / place.target->size;
      place.inElement =
          &slotsOf(*place.target, join(place.label, shape, Label::element()), depth + 1);
      if (place.inElement->empty()) return;
      break;
    case Kind::Channel:
    case Kind::Pointer:
    case Kind::Slice: place.target = at(type.element()); break;
    case Kind::Map: place.target = at(type.bucket()); break;
    case Kind::Interface: place.length = type.length(); break;
    default: break;
  }
  // A box, such as an interface makes for a string, adds no step.
  if (place.label == Label::value() && depth == 0 && type.kind() != Kind::Array)
    place.label = Label::part();
  slots.push_back(place);
}

void Shapes::flattenStruct(Shape& shape, const Slot& place, unsigned depth, Slots& slots) {
  const std::vector<GoType::Field> fields = shape.type.fields();
  // Its one word is an unsafe.Pointer, and its first field, a [0]*T, keeps the type.
  if (shape.name.starts_with("atomic.Pointer[") && !fields.empty()) {
    const Shape* none = at(fields.front().type);
    if (Shape* pointer = none != nullptr ? at(none->type.element()) : nullptr)
      return flatten(*pointer, place, depth + 1, slots);
  }
  uint64_t end = 0;  // of the field before, which a damaged one may overlap
  for (const GoType::Field& field : fields) {
    Shape* own = at(field.type);
    if (own == nullptr || !own->type.hasPointers() || field.offset < end ||
        field.offset > shape.size || own->size > shape.size - field.offset)
      continue;
    end = field.offset + own->size;
    const Label label = join(place.label, shape, names_.labels.field(std::string(field.name)));
    flatten(*own,
            {.offset = place.offset + field.offset,
             .label = label,
             .owner = shape.name,
             .field = field.name},
            depth + 1, slots);
  }
}

// Eight keys and eight values: as two arrays, or as an array of pairs. Deleting clears their
// pointers.
void Shapes::flattenBucket(Shape& bucket, Slots& slots) {
  constexpr uint64_t kEntries = 8;
  const auto add = [&](Shape* shape, uint64_t offset, std::string_view name) {
    if (shape == nullptr) return;
    const Label label = name.starts_with("key") ? Label::key() : Label::element();
    flatten(*shape, {.offset = offset, .label = label, .owner = bucket.name}, 1, slots);
  };
  for (const GoType::Field& field : bucket.type.fields()) {
    if (field.name == "overflow") {
      slots.push_back({field.offset, Kind::Struct, Label::part(), &bucket});
      continue;
    }
    const Shape* array = at(field.type);
    Shape* entry =
        array != nullptr && array->type.kind() == Kind::Array ? at(array->type.element()) : nullptr;
    for (uint64_t i = 0; entry != nullptr && i < kEntries; ++i) {
      const uint64_t offset = field.offset + i * entry->size;
      if (field.name != "slots") {
        add(entry, offset, field.name);
        continue;
      }
      for (const GoType::Field& half : entry->type.fields())
        add(at(half.type), offset + half.offset, half.name);
    }
  }
}

}  // namespace memwalk::go
