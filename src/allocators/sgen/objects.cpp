#include "allocators/sgen/objects.hpp"

#include "heap/mono_class.hpp"

namespace memwalk::sgen {

const ObjectSizes::Shape* ObjectSizes::shapeOf(Address vtable) {
  if (vtable == lastVtable_) return lastShape_;
  auto known = byVtable_.find(vtable.value);
  if (known == byVtable_.end()) {
    const std::optional<mono::Class> found = mono::Class::ofVtable(image_, vtable);
    if (!found || found->instanceBytes() < mono::kObjectHeaderBytes) return nullptr;
    const Shape shape{found->instanceBytes(), found->elementBytes(), found->rank(),
                      found->code() == mono::TypeCode::String};
    known = byVtable_.emplace(vtable.value, shape).first;
  }
  lastVtable_ = vtable;
  return lastShape_ = &known->second;
}

uint64_t ObjectSizes::of(Address object) {
  constexpr uint64_t kEmptyStringBytes = 22;
  constexpr uint64_t kBoundsBytes = 8;  // of one dimension
  const Shape* shape = shapeOf({image_.word(object) & ~kTagMask});
  if (shape == nullptr) return 0;
  // A string has its length here, and an array a pointer to any bounds, which follow its elements.
  const uint64_t afterHeader = image_.word(object + mono::kObjectHeaderBytes);
  if (shape->isString) return roundUp(kEmptyStringBytes + 2 * (afterHeader & UINT32_MAX), 8);
  if (shape->rank == 0) return roundUp(shape->bytes, 8);
  const uint64_t length = mono::lengthOfArray(image_, object);
  if (shape->elementBytes > INT32_MAX) return 0;
  const uint64_t bytes = mono::kArrayHeaderBytes + length * shape->elementBytes;
  return roundUp(bytes + (afterHeader != 0 ? shape->rank * kBoundsBytes : 0), 8);
}

uint64_t ObjectSizes::ofFiller(Address filler) const {
  const Address type = image_.pointer(image_.pointer(filler));
  const uint64_t elementBytes = image_.word(type + mono::Class::kElementBytesOffset) & UINT32_MAX;
  const uint64_t length = mono::lengthOfArray(image_, filler);
  if (elementBytes == 0 || elementBytes > 8) return 0;
  return roundUp(mono::kArrayHeaderBytes + length * elementBytes, 8);
}

}  // namespace memwalk::sgen
