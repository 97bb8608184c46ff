#include "heap/mono_class.hpp"

namespace memwalk::mono {

// A class lists its ancestors, from System.Object down to itself. An interface lists only itself,
// and a class that is not in use yet lists none.
std::optional<Class> Class::at(const Image& image, Address address) {
  if (image.wordBytes() != 8 || !address.isAligned(8) || image.extentAt(address) == nullptr)
    return std::nullopt;
  const Class found(image, address);
  const Address ancestors = found.pointer(16);
  const uint64_t depth = found.number(24, 2);
  if (!ancestors || depth == 1) {
    const TypeCode code = found.code();
    const bool isOwnType = (code == TypeCode::Class || code == TypeCode::ValueType) &&
                           image.pointer(found.type()) == address;
    if (isOwnType) return found;
  }
  if (depth == 0 || image.pointer(ancestors + (depth - 1) * 8) != address) return std::nullopt;
  const Class root(image, image.pointer(ancestors));
  const bool isObject =
      root.code() == TypeCode::Object && root.instanceBytes() == kObjectHeaderBytes;
  const bool isGenericInterface = depth == 1 && found.code() == TypeCode::GenericInstance;
  return isObject || isGenericInterface ? std::optional(found) : std::nullopt;
}

uint64_t Class::fieldCount() const {
  constexpr uint64_t kCountOffset = 240;
  constexpr uint64_t kDefinition = 1;
  constexpr uint64_t kGenericDefinition = 2;
  constexpr uint64_t kGenericInstance = 3;
  switch (number(27, 1)) {
    case kDefinition:
    case kGenericDefinition: return number(kCountOffset, 4);
    case kGenericInstance:
      return Class(*image_, image_->pointer(pointer(224))).number(kCountOffset, 4);
    default: return 0;
  }
}

}  // namespace memwalk::mono
