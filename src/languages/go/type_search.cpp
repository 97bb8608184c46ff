#include "languages/go/type_search.hpp"

namespace memwalk::go {
namespace {

uint64_t repeated(uint64_t bits, uint64_t bytes, uint64_t count) {
  uint64_t all = 0;
  for (uint64_t i = 0; i < count; ++i) all |= bits << i * bytes / kWord;
  return all;
}

}  // namespace

// No table lists them all. A descriptor begins with its size, and the size of its part with
// pointers.
void TypeSearch::listTypes() {
  auto& types = types_.emplace();
  const Range all = binary_.types();
  for (const Extent& extent : image_.extentsIn(all)) {
    const Range part = extent.range.clippedTo({all.start.alignedUp(kWord), all.end});
    forEachWord(extent.bytes(part), kWord, [&](size_t offset, uint64_t size) {
      if (size - 1 >= kLargestWithoutHeader || size % kWord != 0) return;
      const std::optional<GoType> type = binary_.typeAt(part.start + offset);
      if (type && type->hasPointers())
        types[{size, evidence_.pointerBits().of(*type)}].push_back(type->address());
    });
  }
}

bool TypeSearch::hasPart(const Shape& shape, Part part, unsigned depth) {
  constexpr unsigned kDeepest = 8;
  if (part.offset >= shape.size) return false;
  if (depth > kDeepest || (&shape == part.shape && part.offset == 0)) return true;
  if (shape.type.kind() == Kind::Array) {
    const Shape* element = shapes_.at(shape.type.element());
    return element != nullptr && element->size != 0 &&
           hasPart(*element, {part.shape, part.offset % element->size}, depth + 1);
  }
  // Only the last field that starts at or before it can have it.
  const std::vector<GoType::Field> fields = shape.type.fields();
  const auto field = std::find_if(fields.rbegin(), fields.rend(),
                                  [&](const auto& each) { return each.offset <= part.offset; });
  const Shape* own = field != fields.rend() ? shapes_.at(field->type) : nullptr;
  return own != nullptr && hasPart(*own, {part.shape, part.offset - field->offset}, depth + 1);
}

std::vector<TypeSearch::Candidate> TypeSearch::listCandidates(Layout layout, Part part) {
  constexpr size_t kMostCandidates = 64;
  constexpr size_t kMostSearchedForPart = 4096;
  if (!types_) listTypes();
  const auto [blockBytes, bits] = layout;
  std::vector<Candidate> found;
  for (uint64_t size = kWord; size <= blockBytes; size += kWord) {
    const uint64_t own = bits & ~uint64_t{0} >> (64 - size / kWord);
    const auto types = types_->find({size, own});
    for (uint64_t count = blockBytes / size;
         types != types_->end() && fits(count * size, blockBytes); --count) {
      if (repeated(own, size, count) != bits) continue;
      if (types->second.size() > kMostSearchedForPart) return {};
      for (const Address type : types->second) {
        Shape* shape = shapes_.at(type);
        if (part.shape == nullptr || hasPart(*shape, {part.shape, part.offset % size}, 0))
          found.push_back({shape, count});
        if (found.size() > kMostCandidates) return {};
      }
    }
  }
  return found;
}

// Memory outside Go's heap may be anything.
bool TypeSearch::mayPointAt(Address value, const Shape* shape, uint64_t count) const {
  const uint64_t size = shape != nullptr ? shape->size : 1;
  if (size == 0 || count == 0) return true;
  const std::optional<Block> block = index_.find(value);
  if (!block || !block->traits.collected) return static_cast<bool>(value);
  if (count > (block->range.end - value) / size) return false;
  if (shape == nullptr || !shape->type.hasPointers()) return true;
  const PointerBits& bits = evidence_.pointerBits();
  const std::optional<uint64_t> ofBlock = bits.of(*block);
  if (!ofBlock) return !block->traits.pointerFree;
  return (bits.of(shape->type) & ~(*ofBlock >> (value - block->range.start) / kWord)) == 0;
}

bool TypeSearch::mayBeSlot(Address place, const Slot& slot) {
  const Address first = image_.pointer(place);
  const uint64_t second = image_.word(place + kWord);
  switch (slot.kind) {
    case Kind::Array: return mayBeValues(place, {slot.target, slot.length}, *slot.inElement);
    case Kind::Pointer: return !first || mayPointAt(first, slot.target, 1);
    case Kind::String: return mayPointAt(first, nullptr, second);
    case Kind::Slice: {
      const uint64_t capacity = image_.word(place + 2 * kWord);
      return second <= capacity && mayPointAt(first, slot.target, capacity);
    }
    case Kind::Map: {
      const std::optional<Block> header = index_.find(first);
      return !header || header->range == Range::sized(first, kMapHeaderBytes);
    }
    case Kind::Interface: {
      // A type that `reflect` has made is in the heap.
      const Address type = slot.length == 0 ? first : image_.pointer(first);
      if (!first || index_.find(type)) return true;
      const Shape* shape = shapes_.at(type);
      return shape != nullptr && (slot.length == 0 || (shape->type.kind() == Kind::Interface &&
                                                       shape->type.length() == slot.length));
    }
    default: return true;
  }
}

bool TypeSearch::mayBeValues(Address start, Candidate values, const Slots& slots) {
  for (uint64_t i = 0; i < values.count; ++i) {
    for (const Slot& slot : slots) {
      if (!mayBeSlot(start + i * values.shape->size + slot.offset, slot)) return false;
    }
  }
  return true;
}

std::optional<TypeSearch::Candidate> TypeSearch::find(const Block& block, Part part) {
  // Millions of objects that look alike are not worth trying one by one.
  constexpr unsigned kMostFailures = 256;
  const std::optional<uint64_t> bits = evidence_.pointerBits().of(block);
  if (!bits) return std::nullopt;
  const Layout layout(block.bytes, *bits);
  const auto [known, isNew] = candidates_.try_emplace({layout, part});
  Candidates& candidates = known->second;
  if (isNew) candidates.list = listCandidates(layout, part);
  if (++candidates.failures > kMostFailures) return std::nullopt;

  std::optional<Candidate> only;
  for (const Candidate& each : candidates.list) {
    if (!mayBeValues(block.range.start, each, shapes_.slotsOf(*each.shape, Label::value())))
      continue;
    if (only) return std::nullopt;
    only = each;
  }
  if (only) candidates.failures = 0;
  return only;
}

}  // namespace memwalk::go
