#include "allocators/tcmalloc/extension.hpp"

#include <array>

namespace memwalk::tcmalloc {
namespace {

bool isExtensionVtable(const Image& image, const State& state, Address vtable) {
  constexpr std::string_view kName = "15MallocExtension";
  if (!state.module.contains(vtable)) return false;
  const Address name = image.pointer(image.pointer(vtable - kWordBytes) + kWordBytes);
  if (!state.module.contains(name)) return false;
  std::array<std::byte, kName.size()> text{};
  // A core without its files lacks the name. The library has no other such class on the heap.
  return image.read(name, text) ? asText(text) == kName : state.isLibrary;
}

}  // namespace

std::optional<Address> findDroppedExtension(const Image& image, const State& state,
                                            std::span<const PageSpan> spans) {
  constexpr uint8_t kOneWordClass = 1;
  for (const PageSpan& span : spans) {
    if (span.sizeClass != kOneWordClass) continue;
    for (Address block = span.range.start; block < span.range.end; block += kWordBytes) {
      if (isExtensionVtable(image, state, image.pointer(block))) return block;
    }
  }
  return std::nullopt;
}

}  // namespace memwalk::tcmalloc
