#pragma once

#include "heap/typed_pointers.hpp"
#include "languages/mono/metadata.hpp"

namespace memwalk::mono {

// A word that is declared as a reference or a native pointer.
struct Slot {
  uint64_t offset;
  Label label;
  PointerRole role;
};

// The slots of an object, or of each element of an array.
struct ClassLayout {
  std::vector<Slot> slots;
  uint64_t elementBytes = 0;  // 0 unless it is an array
};

// Works out where objects have pointers, and what paths call them. The insides of the standard
// collections are left out of paths. One thread uses it.
class ClassLayouts {
 public:
  ClassLayouts(const Target& target, Metadata& metadata, HeapNames& names)
      : target_(target), metadata_(metadata), names_(names) {}

  const ClassLayout& ofVtable(Address vtable);
  // Of a value of a MonoType, which `label` leads to.
  std::vector<Slot> slotsOfValue(Address type, Label label, unsigned depth = 0);

 private:
  const std::vector<Slot>& slotsOfObject(const Class& type, unsigned depth);
  Label labelOf(const Class& owner, const Field& field);
  bool isInCollections(const Class& type);
  bool isPartOfCollection(const std::optional<Class>& type);

  const Target& target_;
  Metadata& metadata_;
  HeapNames& names_;
  std::unordered_map<uint64_t, ClassLayout> byVtable_;
  std::unordered_map<uint64_t, std::vector<Slot>> byClass_;
};

}  // namespace memwalk::mono
