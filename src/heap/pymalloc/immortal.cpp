#include "heap/pymalloc/immortal.hpp"

#include "heap/pymalloc/layout.hpp"
#include "heap/variables.hpp"

namespace memwalk::pymalloc {
namespace {

// A program that names a library's variable has the copy that is in use.
Address addressOfType(const Site& site, const Module& python, std::string_view name) {
  const Module* program = site.mainModule();
  const std::optional<Range> copy = program != nullptr ? program->exported(name) : std::nullopt;
  return (copy ? copy : python.exported(name)).value_or(Range()).start;
}

// `type` gets its base class as Python starts, and stops being ready as Python finishes.
bool hasFinished(const Image& image, Address type) {
  constexpr uint64_t kFlags = 168;
  constexpr uint64_t kBase = 256;
  constexpr uint64_t kIsReady = 1 << 12;
  return type && image.pointer(type + kBase) && (image.word(type + kFlags) & kIsReady) == 0;
}

}  // namespace

std::vector<Address> findImmortalStrings(const Site& site, const Module& python) {
  constexpr uint64_t kImmortalCount = UINT32_MAX;
  const Image& image = *site.target.image;
  if (!hasFinished(image, addressOfType(site, python, "PyType_Type"))) return {};
  const Address stringType = addressOfType(site, python, "PyUnicode_Type");
  std::vector<Address> strings;
  // An object begins with its reference count, and then its type.
  forEachPointer(image, image.written(), [&](Address at, Address value) {
    if (value == stringType && image.word(at - kWordBytes) == kImmortalCount)
      strings.push_back(at - kWordBytes);
  });
  return strings;
}

}  // namespace memwalk::pymalloc
