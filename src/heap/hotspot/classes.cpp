#include "heap/hotspot/classes.hpp"

namespace memwalk::hotspot {
namespace {

// An instance's layout is its size, and a flag in the lowest bit. An array's has a tag in its top
// byte, the size of its header in the next, and the logarithm of an element's size in the lowest.
uint64_t instanceBytes(int32_t layout) { return roundDown(layout, kWordBytes); }
unsigned elementShift(int32_t layout) { return layout & 0xff; }

bool isSaneLayout(int32_t layout) {
  constexpr int32_t kLargestInstance = 16 * kMiB;
  const uint64_t header = layout >> 16 & 0xff;
  return layout >= 0 ? layout <= kLargestInstance
                     : elementShift(layout) <= 3 && header >= 12 && header <= 24 && header % 4 == 0;
}

Class::Shape shapeOf(std::string_view name, int32_t layout) {
  constexpr uint32_t kObjectArrayTag = 0x80;
  if (layout < 0) {
    return static_cast<uint32_t>(layout) >> 24 == kObjectArrayTag ? Class::Shape::ObjectArray
           : name == "long[]"                                     ? Class::Shape::LongArray
                                                                  : Class::Shape::OtherArray;
  }
  if (name == "java.lang.Class") return Class::Shape::Mirror;
  return name == "jdk.internal.vm.StackChunk" ? Class::Shape::StackChunk : Class::Shape::Instance;
}

}  // namespace

bool Class::extends(std::string_view ancestor) const {
  for (const Class* each = this; each != nullptr; each = each->super) {
    if (each->name == ancestor) return true;
  }
  return false;
}

std::optional<uint32_t> Class::offsetOf(std::string_view field) const {
  for (const Class* each = this; each != nullptr; each = each->super) {
    for (const Field& own : each->fields) {
      if (!own.isStatic && own.name == field) return own.offset;
    }
  }
  return std::nullopt;
}

// Each Klass lists its direct subclasses, and every class descends from Object.
ClassTable::ClassTable(const Vm& vm)
    : vm_(vm),
      klassInMirror_(vm.u32(vm.structs().place({"java_lang_Class::_klass_offset"}))),
      sizeInMirror_(vm.u32(vm.structs().place({"java_lang_Class::_oop_size_offset"}))),
      byHash_(size_t{1} << kHashBits) {
  constexpr size_t kMostClasses = 4'000'000;
  add(vm.image().pointer(vm.structs().placeOfKnownClass("Object")), nullptr);
  for (size_t next = 0; next < classes_.size() && next < kMostClasses; ++next) {
    const Class* super = &classes_[next];
    for (Address klass = vm.follow({"Klass::_subklass"}, super->klass); klass;
         klass = vm.follow({"Klass::_next_sibling"}, klass)) {
      if (byKlass_.contains(klass.value) || vm.follow({"Klass::_super"}, klass) != super->klass) {
        broken_.push_back(klass);
        break;
      }
      if (add(klass, super) == nullptr) broken_.push_back(klass);
    }
  }
  // Those lists lack the array classes that came from the class data archive.
  for (size_t next = 0; next < classes_.size() && next < kMostClasses; ++next) {
    const Class& element = classes_[next];
    const Address array = vm.follow(
        {element.isArray() ? "ArrayKlass::_higher_dimension" : "InstanceKlass::_array_klasses"},
        element.klass);
    if (array && !byKlass_.contains(array.value) && add(array, &classes_.front()) == nullptr)
      broken_.push_back(array);
  }
}

const Class* ClassTable::add(Address klass, const Class* super) {
  byKlass_[klass.value] = nullptr;
  std::string name = sourceNameOf(vm_.symbolAt(vm_.follow({"Klass::_name"}, klass)));
  const int32_t layout = layoutOf(klass);
  std::optional<std::vector<Field>> fields =
      layout < 0 ? std::vector<Field>() : readFields(vm_, klass);
  if (name.empty() || !isSaneLayout(layout) || !fields) return nullptr;

  const Class::Shape shape = shapeOf(name, layout);
  const bool isFiller = name.starts_with("jdk.internal.vm.Filler");
  Class& type = classes_.emplace_back(Class{klass, static_cast<uint32_t>(classes_.size()),
                                            std::move(name), layout, shape, isFiller, super,
                                            mirrorOf(klass), std::move(*fields)});
  if (!addSlots(type)) {
    classes_.pop_back();
    return nullptr;
  }
  if (shape == Class::Shape::Instance && !isFiller &&
      instanceBytes(layout) <= SlotMap::kCellBytes) {
    type.smallBytes = sizeByLayout(layout, {});
    for (const Slot& slot : type.slots) {
      if (slot.offset < type.smallBytes)
        type.slotPattern |= SlotMap::patternOf(slot.offset, slot.kind);
    }
  }
  return byKlass_[klass.value] = byHash_[hashOf(klass)] = &type;
}

// Returns false if a field lies outside the object.
bool ClassTable::addSlots(Class& type) {
  if (type.super != nullptr) type.slots = type.super->slots;
  const auto addSlot = [&](const Class& owner, const Field& field) {
    (field.isStatic ? type.staticSlots : type.slots)
        .push_back({field.offset, field.isReference() ? SlotMap::kReference : SlotMap::kNative,
                    &owner, &field, slotCount_++});
  };
  const bool isReference = type.name == "java.lang.ref.Reference";
  for (const Field& field : type.fields) {
    if (!field.isStatic && field.offset >= instanceBytes(type.layout)) return false;
    if (!field.isReference() && field.signature != "J") continue;
    if (field.offset % SlotMap::kSlotBytes != 0) return false;
    if (!isReference || (field.name != "referent" && field.name != "discovered"))
      addSlot(type, field);
  }
  if (type.name == "java.lang.ref.SoftReference" && type.super != nullptr) {
    for (const Field& field : type.super->fields) {
      if (field.name == "referent") addSlot(*type.super, field);
    }
  }
  return true;
}

bool ClassTable::isSound() const {
  const Class* mirrors = find(vm_.image().pointer(vm_.structs().placeOfKnownClass("Class")));
  const Class* strings = find(vm_.image().pointer(vm_.structs().placeOfKnownClass("String")));
  if (mirrors == nullptr || mirrors->shape != Class::Shape::Mirror || strings == nullptr ||
      !strings->offsetOf("value") || sizeInMirror_ == 0)
    return false;
  const std::optional<bool> mayBeMoving = isCollecting(vm_.structs(), vm_.image());
  if (!mayBeMoving || *mayBeMoving) return mayBeMoving.has_value();
  // References that are decoded wrongly would turn all objects into garbage.
  const auto leadsToObject = [&](const Slot& slot) {
    if (slot.kind != SlotMap::kReference) return true;
    const Address object = vm_.referenceAt(strings->mirror + slot.offset);
    return !object || (vm_.reserved().contains(object) && classOf(object) != nullptr);
  };
  return strings->mirror && classOf(strings->mirror) == mirrors &&
         std::ranges::all_of(strings->staticSlots, leadsToObject);
}

const Class* ClassTable::search(Address klass) const {
  const auto found = byKlass_.find(klass.value);
  return found == byKlass_.end() ? nullptr : found->second;
}

Address ClassTable::mirrorOf(Address klass) const {
  const Address mirror = vm_.followHandle("Klass::_java_mirror", klass);
  return mirror && vm_.image().pointer(mirror + klassInMirror_) == klass ? mirror : Address();
}

int32_t ClassTable::layoutOf(Address klass) const {
  return static_cast<int32_t>(vm_.u32(vm_.structs().place({"Klass::_layout_helper"}, klass)));
}

uint64_t ClassTable::sizeByLayout(int32_t layout, Address object) const {
  if (layout >= 0) return roundUp(instanceBytes(layout), vm_.objectAlignment());
  const uint64_t length = vm_.u32(object + vm_.headerBytes());
  if (length > INT32_MAX) return 0;
  return roundUp((layout >> 16 & 0xff) + (length << elementShift(layout)), vm_.objectAlignment());
}

uint64_t ClassTable::sizeOf(const Class& type, Address object) const {
  if (type.shape == Class::Shape::Mirror) {
    const uint64_t bytes = vm_.u32(object + sizeInMirror_) * kWordBytes;
    return bytes >= instanceBytes(type.layout) ? roundUp(bytes, vm_.objectAlignment()) : 0;
  }
  if (type.shape != Class::Shape::StackChunk) return sizeByLayout(type.layout, object);
  // After the frames comes a bitmap, with a bit for each place that a reference can be in.
  const uint64_t frames = vm_.u32(object + type.offsetOf("size").value_or(0)) * kWordBytes;
  const uint64_t bitmap = roundUp(frames / vm_.references().wordBytes, 64) / 8;
  return roundUp(instanceBytes(type.layout) + frames + bitmap, vm_.objectAlignment());
}

uint64_t ClassTable::sizeOfClassless(Address object) const {
  const Address klass = vm_.klassOf(object);
  const bool isKlass = !classes_.empty() &&
                       vm_.follow({"Klass::_primary_supers[0]"}, klass) == classes_.front().klass;
  if (!isKlass || mirrorOf(klass) || !isSaneLayout(layoutOf(klass))) return 0;
  return sizeByLayout(layoutOf(klass), object);
}

Address ClassTable::firstFrameOf(const Class& type, Address chunk) const {
  return chunk + instanceBytes(type.layout) +
         vm_.u32(chunk + type.offsetOf("sp").value_or(0)) * kWordBytes;
}

}  // namespace memwalk::hotspot
