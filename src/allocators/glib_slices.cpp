#include "allocators/glib_slices.hpp"

#include <bit>

#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk {
namespace {

// A slab has a power of two for its alignment, and two words less for its size. It ends with a free
// list, a count, and the two links of a ring of slabs.
bool isSlab(Range block, const Image& image) {
  constexpr uint64_t kSmallest = 128;
  constexpr uint64_t kLargest = 8 * kKiB;
  const uint64_t word = image.wordBytes();
  const uint64_t alignment = std::bit_floor(block.size() + 2 * word);
  if (alignment < kSmallest || alignment > kLargest || !block.start.isAligned(alignment))
    return false;
  const Address info = block.start + alignment - 6 * word;
  const Address next = image.pointer(info + 2 * word);
  return (next + 6 * word).isAligned(alignment) && image.pointer(next + 3 * word) == info;
}

// GLib may be linked into the program, with no symbols left, but it still names its variable.
bool mayHaveSliceAllocator(const Program& program) {
  if (program.findModule("g_slice_alloc", "libglib-2.0") != nullptr) return true;
  constexpr uint64_t kMostSearched = 16 * kMiB;
  const Module* const main = program.mainModule();
  if (main == nullptr) return false;
  for (const Region* region : main->regions) {
    if (region->writable || region->executable) continue;
    const Range range = region->range.clippedTo(Range::sized(region->range.start, kMostSearched));
    for (const Extent& extent : program.target.image->extentsIn(range)) {
      if (asText(extent.bytes(range)).find("G_SLICE") != std::string_view::npos) return true;
    }
  }
  return false;
}

}  // namespace

Caveats describeGlibSlices(const Target& target, const Heap& heap) {
  const Image& image = *target.image;
  Caveats caveats;
  if (!mayHaveSliceAllocator(Program(target, image))) return caveats;
  uint64_t slabs = 0;
  heap.index.forEach(0, heap.index.size(),
                     [&](const Block& block) { slabs += isSlab(block.range, image) ? 1 : 0; });
  if (slabs == 0) return caveats;
  caveats.incomplete(fmt::format(
      "GLib's slice allocator has {}, which hide any leak of a GObject, list or table, and of what "
      "those point to. Start the program with G_SLICE=always-malloc.",
      counted(slabs, "slab")));
  return caveats;
}

}  // namespace memwalk
