#include "languages/go/walker.hpp"

// How the walk decides what the block at the end of a pointer is.
namespace memwalk::go {

std::optional<Block> Walker::untypedBlockAt(Address value) const {
  const std::optional<Block> block = index_.find(value);
  return block && block->zone == zone_ && types_[block->number] == 0 ? block : std::nullopt;
}

void Walker::claim(const Block& block, Shape& shape, Form form, bool guessed) {
  types_[block.number] = shapes_.numberOf(shape, form, guessed);
  if (block.traits.pointerFree) return;
  Range data = evidence_.dataOf(block);
  if (form == Form::One) data = data.clippedTo(Range::sized(data.start, shape.size));
  const Slots& slots =
      shapes_.slotsOf(shape, form == Form::One ? Label::value() : Label::element());
  pending_.push_back({block.number, block.range.start, data, shape.size, &slots, guessed});
}

bool Walker::claimByRecord(const Block& block) {
  Shape* shape = evidence_.recordedType(block);
  if (shape == nullptr || shape->size == 0) return false;
  const bool isOne = evidence_.dataOf(block).size() / shape->size == 1;
  claim(block, *shape, shape->isBucket ? Form::Map : isOne ? Form::One : Form::Array, false);
  return true;
}

bool Walker::claimBySearch(const Block& block, TypeSearch::Part part) {
  const std::optional<TypeSearch::Candidate> found = search_.find(block, part);
  if (!found) return false;
  Shape& shape = *found->shape;
  claim(block, shape,
        shape.isBucket      ? Form::Map
        : found->count == 1 ? Form::One
                            : Form::Array,
        false);
  return true;
}

void Walker::followPointer(Address value, Shape* shape, bool guessed) {
  if (shape == nullptr || shape->name == "runtime.hchan") return followUntyped(value);
  const std::optional<Block> block = index_.find(value);
  if (!block || block->zone != zone_) return;
  if (!isInGarbage_) sliceUse_.addUnknown(*block);
  if (types_[block->number] != 0 || claimByRecord(*block)) return;
  const Doubtful pointer{value, shape, Form::One, shape->size, guessed};
  if (guessed || value != block->range.start || !fits(shape->size, block->bytes))
    return doubtful_.push_back(pointer);
  if (shape->type.hasPointers() == block->traits.pointerFree) return followUntyped(value);
  claim(*block, *shape, Form::One, false);
}

// A pointer to a part of a block does not name the block, but what that part points at is known.
void Walker::settle(const Doubtful& pointer) {
  const std::optional<Block> block = untypedBlockAt(pointer.value);
  if (!block) return;
  const Range data = evidence_.dataOf(*block);
  const Range part = Range::sized(pointer.value, pointer.bytes);
  Shape* const shape = pointer.shape;
  const bool hasPointers = shape != nullptr && shape->type.hasPointers();
  const bool isTiny = block->traits.pointerFree && block->bytes == 16;
  const bool isWhole = (part.start == data.start || isTiny) && fits(part.size(), data.size());
  if (!isWhole && !pointer.guessed && shape != nullptr && !part.empty() &&
      claimBySearch(*block, {shape, part.start - data.start}))
    return;
  if (data.contains(part) && hasPointers != block->traits.pointerFree) {
    const bool guessed = pointer.guessed || !isWhole;
    if (shape == nullptr) {
      types_[block->number] = guessed ? guessedString_ : string_;
      return;
    }
    // What is left of a slice that was cut at its front still reaches its array's end.
    const bool isOfArray = pointer.form == Form::Array && shape->size != 0 &&
                           (part.start - data.start) % shape->size == 0 &&
                           (!hasPointers || fits(part.end - data.start, data.size()));
    if (isWhole || isOfArray) return claim(*block, *shape, pointer.form, guessed);
    if (hasPointers && readParts_.emplace(part.start, shape).second) {
      const Label prefix = pointer.form == Form::One ? Label::value() : Label::element();
      pending_.push_back({block->number, block->range.start, part, shape->size,
                          &shapes_.slotsOf(*shape, prefix), pointer.guessed});
    }
  }
  if (!isReached_[block->number]) untyped_.push_back(block->range.start);
  isReached_[block->number] = true;
}

void Walker::followInterface(Shape* dynamic, Address data, bool guessed) {
  if (dynamic == nullptr || !dynamic->type.isDirect()) return followPointer(data, dynamic, guessed);
  // The value is one pointer, perhaps wrapped in a struct.
  const Slots& slots = shapes_.slotsOf(*dynamic, Label::value());
  if (slots.empty()) return followUntyped(data);
  switch (const Slot& slot = slots.front(); slot.kind) {
    case Kind::Pointer: return followPointer(data, slot.target, guessed);
    case Kind::Map: return followMap(data, slot.target, guessed);
    case Kind::Channel: return followChannel(data, slot.target, guessed);
    default: return followUntyped(data);
  }
}

void Walker::followMap(Address value, Shape* bucket, bool guessed) {
  const std::optional<Block> header = untypedBlockAt(value);
  if (!header) return;
  if (bucket == nullptr || !bucket->isBucket ||
      header->range != Range::sized(value, kMapHeaderBytes))
    return followUntyped(value);
  types_[header->number] = shapes_.numberOf(*bucket, Form::Map, guessed);
  if (bucket->isSwissGroup()) {
    const bool hasDirectory = image_.word(value + kMapDirectoryLength) != 0;
    return followMapPart(*header, value + kMapStorage, *bucket, hasDirectory ? 2 : 0, guessed);
  }
  followMapPart(*header, value + kMapStorage, *bucket, 0, guessed);
  followMapPart(*header, value + kMapOldBuckets, *bucket, 0, guessed);
  // The lists that keep the overflow buckets of a map with no pointers.
  followMapPart(*header, value + kMapExtra, *bucket, bucket->type.hasPointers() ? 1 : 3, guessed);
}

// The part that `place` points at is `levels` steps above the buckets.
void Walker::followMapPart(const Block& from, Address place, Shape& bucket, unsigned levels,
                           bool guessed) {
  const std::optional<Block> part = index_.find(image_.pointer(place));
  if (!part || part->zone != zone_) return;
  name({from.number, from.range.start}, place, Label::part());
  if (levels == 0) {
    if (types_[part->number] == 0) claim(*part, bucket, Form::Map, guessed);
    return;
  }
  const TypeNumber type = shapes_.numberOf(bucket, Form::Map, guessed);
  if (part->traits.pointerFree || types_[part->number] == type ||
      (types_[part->number] == 0 && part->bytes == bucket.size && !bucket.isSwissGroup()))
    return;
  types_[part->number] = type;
  const Range data = evidence_.dataOf(*part);
  if (bucket.isSwissGroup() && levels == 1)
    return followMapPart(*part, data.start + kTableGroups, bucket, 0, guessed);
  for (Address at = data.start; at < data.end; at += kWord)
    followMapPart(*part, at, bucket, levels - 1, guessed);
}

void Walker::followChannel(Address value, Shape* element, bool guessed) {
  const std::optional<Block> header = untypedBlockAt(value);
  if (!header) return;
  if (element == nullptr || value != header->range.start) return followUntyped(value);
  types_[header->number] = shapes_.numberOf(*element, Form::Channel, guessed);
  const std::optional<Block> buffer = index_.find(image_.pointer(value + kChannelBuffer));
  if (!buffer || buffer->zone != zone_ || buffer->number == header->number) return;
  name({header->number, value}, value + kChannelBuffer, Label::part());
  if (types_[buffer->number] == 0) claim(*buffer, *element, Form::ChannelBuffer, guessed);
}

void Walker::followUntyped(Address value) {
  const std::optional<Block> block = index_.find(value);
  if (!block || block->zone != zone_) return;
  if (!isInGarbage_) sliceUse_.addUnknown(*block);
  if (types_[block->number] != 0 || isReached_[block->number]) return;
  isReached_[block->number] = true;
  // A map's header is read at once, so that it names its buckets before anything else does.
  if (Shape* bucket = evidence_.bucketOfMap(*block))
    return followMap(block->range.start, bucket, false);
  untyped_.push_back(block->range.start);
}

void Walker::readUntyped(const Block& block) {
  if (claimByRecord(block)) return;
  const Range data = evidence_.dataOf(block);
  if (Shape* bucket = evidence_.bucketOfMap(block)) return followMap(data.start, bucket, false);
  if (Shape* element = evidence_.elementOfChannel(block))
    return followChannel(data.start, element, false);
  if (const std::optional<Block> group = evidence_.groupOfSmallMap(block);
      group && types_[group->number] == 0)
    return readSmallMap(block, *group);
  // A closure starts with its code.
  const Address code = image_.pointer(data.start);
  if (const std::string_view function = functions_.nameOfEntry(code); !function.empty()) {
    TypeNumber& type = closures_[code.value];
    if (type == 0)
      type = names_.types.numberOf({Type::Kind::Class, "closure " + std::string(function)});
    if (block.bytes <= kKiB) types_[block.number] = type;
  }
  if (block.traits.pointerFree || (types_[block.number] == 0 && claimBySearch(block))) return;
  for (Address at = data.start; at < data.end; at += kWord) readUntypedWord(at, data.end);
}

void Walker::readSmallMap(const Block& header, const Block& group) {
  const Address start = header.range.start;
  if (const auto found = search_.find(group); found && found->shape->isBucket)
    return followMap(start, found->shape, false);
  types_[header.number] = types_[group.number] = guessedMap_;
  name({header.number, start}, start + kMapStorage, Label::part());
  if (group.traits.pointerFree) return;
  for (Address at = group.range.start; at < group.range.end; at += kWord)
    readUntypedWord(at, group.range.end);
}

// The word may begin an interface, or a slice of bytes.
void Walker::readUntypedWord(Address place, Address end) {
  const Address value = image_.pointer(place);
  if (!value) return;
  const uint64_t words = (end - place) / kWord;
  if (typeData_.contains(value)) {
    if (words < 2) return;
    const Address data = image_.pointer(place + kWord);
    if (Shape* dynamic = evidence_.typeOfMethodTable(value))
      return followInterface(dynamic, data, false);
    Shape* const dynamic = shapes_.at(value);
    if (dynamic == nullptr) return;
    // Outside an interface, the address of a type would be marked as a pointer.
    const Shape* const held = dynamic->type.kind() == Kind::Pointer
                                  ? shapes_.at(dynamic->type.element())
                              : dynamic->type.isDirect() ? nullptr
                                                         : dynamic;
    const bool isInterface = pointerBits().isScalar(place) && search_.mayPointAt(data, held, 1);
    return followInterface(dynamic, data, !isInterface);
  }
  followUntyped(value);
  const std::optional<Block> block = words >= 3 ? untypedBlockAt(value) : std::nullopt;
  if (!block || !block->traits.pointerFree || block->bytes <= 32 || value != block->range.start)
    return;
  const uint64_t capacity = image_.word(place + 2 * kWord);
  if (image_.word(place + kWord) <= capacity && fits(capacity, block->bytes))
    byteArrays_.push_back(block->number);
}

}  // namespace memwalk::go
