#include "questions/snapshot/redacted_copy.hpp"

namespace memwalk {

RedactedCopy::RedactedCopy(const Target& original, RangeSet hidden)
    : original_(original.image.value()), hidden_(std::move(hidden)), copy_(original) {
  Mapping storage = Mapping::zeroed(hidden_.bytes(), Use::Sparse);
  std::byte* data = storage.bytes().data();
  std::vector<Extent> extents;
  for (const Range range : hidden_) {
    pieces_.push_back({range, data});
    extents.push_back({range, data});
    data += range.size();
  }
  copy_.image = original_.withExtents(std::move(extents), std::move(storage));
}

void RedactedCopy::keep(Range range) {
  for (const Piece& piece : overlapping(pieces_, range)) {
    const Range part = range.clippedTo(piece.range);
    original_.read(part.start, {piece.data + (part.start - piece.range.start), part.size()});
  }
}

}  // namespace memwalk
