#include "allocators/tcmalloc/profiler.hpp"

#include "allocators/tcmalloc/layout.hpp"

namespace memwalk::tcmalloc {
namespace {

// Each piece begins with its size, and then a magic number XOR its address. A free piece has the
// complement of that number. Returns an empty range if there is no piece at `at`.
Range profilerPieceAt(const Image& image, Address at) {
  constexpr uint64_t kMagic = 0x4c833e95;
  constexpr uint64_t kHeaderBytes = 32;
  const uint64_t magic = image.word(at + kWordBytes) ^ at.value;
  if (magic != kMagic && magic != ~kMagic) return {};
  const Range piece = Range::sized(at, image.word(at));
  return piece.size() % kHeaderBytes == 0 && image.knows(piece) ? piece : Range();
}

}  // namespace

RangeSet findProfilerMemory(const Image& image, const RangeSet& unclaimed, uint64_t pageBytes) {
  std::vector<Range> pieces;
  Address at;
  for (const Range range : unclaimed) {
    at = std::max(at, range.start.alignedUp(pageBytes));
    while (at < range.end) {
      const Range piece = profilerPieceAt(image, at);
      if (!piece.empty()) pieces.push_back(piece);
      at = piece.empty() ? (at + 1).alignedUp(pageBytes) : piece.end;
    }
  }
  return RangeSet(std::move(pieces));
}

}  // namespace memwalk::tcmalloc
