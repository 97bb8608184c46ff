#include "allocators/pymalloc/immortal.hpp"

#include "allocators/pymalloc/layout.hpp"
#include "heap/variables.hpp"

namespace memwalk::pymalloc {
namespace {

// If the executable refers to a library's variable, a copy relocation moves the variable into the
// executable. So the executable is tried first.
Address addressOfType(const Program& program, const Module& python, std::string_view name) {
  const Module* executable = program.mainModule();
  const std::optional<Range> copy =
      executable != nullptr ? executable->exported(name) : std::nullopt;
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

std::vector<Address> findImmortalStrings(const Program& program, const Module& python) {
  constexpr uint64_t kImmortalCount = UINT32_MAX;
  const Image& image = *program.target.image;
  if (!hasFinished(image, addressOfType(program, python, "PyType_Type"))) return {};
  const Address stringType = addressOfType(program, python, "PyUnicode_Type");
  std::vector<Address> strings;
  // An object begins with its reference count, and then its type.
  forEachPointer(image, image.written(), [&](Address at, Address value) {
    if (value == stringType && image.word(at - kWordBytes) == kImmortalCount)
      strings.push_back(at - kWordBytes);
  });
  return strings;
}

}  // namespace memwalk::pymalloc
