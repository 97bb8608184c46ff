#pragma once

#include <deque>
#include <unordered_map>

#include "heap/hotspot/fields.hpp"
#include "heap/slot_map.hpp"

namespace memwalk::hotspot {

struct Class;

// A field that may hold a pointer.
struct Slot {
  uint32_t offset;
  SlotMap::Kind kind;
  const Class* owner;  // which declares it
  const Field* field;
  uint32_t number;  // the same in every subclass, and below ClassTable::slotCount()
};

struct Class {
  enum class Shape : uint8_t {
    Instance,
    Mirror,  // a java.lang.Class, which ends in the static fields of the class that it stands for
    StackChunk,  // which ends in frames of a virtual thread
    ObjectArray,
    LongArray,
    OtherArray,
  };

  Address klass;
  uint32_t number;  // in its table
  std::string name;
  int32_t layout;  // Klass::_layout_helper
  Shape shape;
  bool isFiller;  // the collector plugs holes with its objects
  const Class* super;
  Address mirror;  // null if it has none that points back
  std::vector<Field> fields;
  // These have the inherited ones too, and lack what does not keep an object alive: the referent of
  // any reference but a soft one.
  std::vector<Slot> slots;
  std::vector<Slot> staticSlots;
  // Set if all its objects are of one small size. The pattern is that of `slots` in a SlotMap.
  uint64_t smallBytes = 0;
  uint64_t slotPattern = 0;

  bool isArray() const { return layout < 0; }
  uint64_t firstElement() const { return layout >> 16 & 0xff; }
  bool extends(std::string_view ancestor) const;
  // Of an instance field, its own or inherited.
  std::optional<uint32_t> offsetOf(std::string_view field) const;
};

// Every class that is loaded. Any thread may use it.
class ClassTable {
 public:
  // `vm` must outlive it.
  explicit ClassTable(const Vm& vm);

  // Whether the classes that every JVM has read as they should. If not, the release is unknown.
  bool isSound() const;
  // The Klasses that were left out, each with its subclasses.
  std::span<const Address> broken() const { return broken_; }

  const std::deque<Class>& all() const { return classes_; }
  uint32_t slotCount() const { return slotCount_; }

  // These give null if there is none.
  const Class* find(Address klass) const {
    const Class* likely = byHash_[hashOf(klass)];
    return likely != nullptr && likely->klass == klass ? likely : search(klass);
  }
  const Class* classOf(Address object) const { return find(vm_.klassOf(object)); }
  const Class* mirroredBy(Address mirror) const {
    return find(vm_.image().pointer(mirror + klassInMirror_));
  }

  // 0 if the object's header makes no sense.
  uint64_t sizeOf(const Class& type, Address object) const;
  // The size of an object whose class has been unloaded, or is in the class data archive and has
  // not been loaded. 0 for anything else.
  uint64_t sizeOfClassless(Address object) const;

  // Calls `visit` with the address and kind of each word of an object that may be a pointer, and
  // with its Slot, which is null unless it is a field.
  template <class Visit>
  void forEachSlot(const Class& type, Range object, Visit visit) const {
    const auto visitFields = [&](const std::vector<Slot>& slots) {
      for (const Slot& slot : slots) {
        if (slot.offset < object.size()) visit(object.start + slot.offset, slot.kind, &slot);
      }
    };
    const auto visitFrom = [&](Address first, uint64_t step, SlotMap::Kind kind) {
      for (Address at = first; at < object.end; at += step) visit(at, kind, nullptr);
    };
    const uint64_t step = vm_.references().wordBytes;
    visitFields(type.slots);
    switch (type.shape) {
      case Class::Shape::Mirror:
        if (const Class* mirrored = mirroredBy(object.start)) visitFields(mirrored->staticSlots);
        break;
      case Class::Shape::StackChunk:
        return visitFrom(firstFrameOf(type, object.start), step, SlotMap::kUnknown);
      case Class::Shape::ObjectArray:
        return visitFrom(object.start + type.firstElement(), step, SlotMap::kReference);
      case Class::Shape::LongArray:
        return visitFrom(object.start + type.firstElement(), kWordBytes, SlotMap::kNative);
      default: break;
    }
  }

 private:
  static constexpr unsigned kHashBits = 16;
  static size_t hashOf(Address klass) {
    return klass.value * 0x9e3779b97f4a7c15 >> (64 - kHashBits);
  }

  const Class* search(Address klass) const;
  const Class* add(Address klass, const Class* super);
  bool addSlots(Class& type);
  Address mirrorOf(Address klass) const;
  int32_t layoutOf(Address klass) const;
  uint64_t sizeByLayout(int32_t layout, Address object) const;
  Address firstFrameOf(const Class& type, Address chunk) const;

  const Vm& vm_;
  uint32_t klassInMirror_;
  uint32_t sizeInMirror_;
  std::deque<Class> classes_;  // the first is java.lang.Object
  std::unordered_map<uint64_t, const Class*> byKlass_;
  std::vector<const Class*> byHash_;
  std::vector<Address> broken_;
  uint32_t slotCount_ = 0;
};

}  // namespace memwalk::hotspot
