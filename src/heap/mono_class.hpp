#pragma once

#include <optional>

#include "target/image.hpp"

// Mono 6's records of classes, on a 64-bit machine. Its collector's walker and its object model
// both read them.
namespace memwalk::mono {

inline constexpr uint64_t kObjectHeaderBytes = 16;
inline constexpr uint64_t kArrayHeaderBytes = 32;

inline uint64_t lengthOfArray(const Image& image, Address array) {
  return image.word(array + 24) & UINT32_MAX;
}

// ECMA-335's element types, which a MonoType has.
enum class TypeCode : uint8_t {
  String = 0x0e,
  Pointer = 0x0f,
  ValueType = 0x11,
  Class = 0x12,
  Array = 0x14,
  GenericInstance = 0x15,
  IntPtr = 0x18,
  UIntPtr = 0x19,
  Object = 0x1c,
  Vector = 0x1d,
};

inline TypeCode codeOfType(const Image& image, Address type) {
  return static_cast<TypeCode>(image.integer(type + 10, 1).value_or(0));
}

// A MonoClass.
class Class {
 public:
  static constexpr uint64_t kElementBytesOffset = 136;
  static constexpr uint64_t kTypeOffset = 176;

  // Nothing unless a class that is laid out as expected is there.
  static std::optional<Class> at(const Image& image, Address address);
  static std::optional<Class> ofVtable(const Image& image, Address vtable) {
    return at(image, image.pointer(vtable));
  }

  Address address() const { return address_; }
  Address type() const { return address_ + kTypeOffset; }
  TypeCode code() const { return codeOfType(*image_, type()); }
  uint64_t rank() const { return number(26, 1); }  // 0 unless it is an array
  uint64_t instanceBytes() const { return number(28, 4); }
  uint64_t elementBytes() const { return number(kElementBytesOffset, 4); }  // of an array

  std::optional<Class> element() const { return classAt(0); }
  std::optional<Class> parent() const { return classAt(40); }
  std::optional<Class> outer() const { return classAt(48); }
  Address name() const { return pointer(64); }
  Address nameSpace() const { return pointer(72); }

  uint64_t vtableSlots() const { return number(84, 4); }
  Address runtimeInfo() const { return pointer(200); }  // its vtable in each domain
  Address fields() const { return pointer(144); }       // null until they are needed
  uint64_t fieldCount() const;

 private:
  Class(const Image& image, Address address) : image_(&image), address_(address) {}

  uint64_t number(uint64_t offset, unsigned width) const {
    return image_->integer(address_ + offset, width).value_or(0);
  }
  Address pointer(uint64_t offset) const { return image_->pointer(address_ + offset); }
  std::optional<Class> classAt(uint64_t offset) const { return at(*image_, pointer(offset)); }

  const Image* image_;
  Address address_;
};

}  // namespace memwalk::mono
