#include "languages/go/walker.hpp"

// The order of the walk, and how it reads values whose type is known.
namespace memwalk::go {

Walker::Walker(const State& state, const BlockIndex& index, HeapNames& names)
    : state_(state),
      image_(*state.binary.image),
      index_(index),
      names_(names),
      shapes_(state.binary, names),
      functions_(state.binary),
      evidence_(state, index, shapes_),
      search_(state.binary, index, shapes_, evidence_),
      typeData_(state.binary.types()),
      string_(names.types.numberOf(
          {.kind = Type::Kind::StringData, .name = "string", .isDeclared = true})),
      guessedString_(names.types.numberOf({Type::Kind::StringData, "string", true})),
      guessedBytes_(names.types.numberOf({Type::Kind::ArrayData, "[]uint8", true})),
      guessedMap_(names.types.numberOf({Type::Kind::Builtin, "map", true})),
      pointers_(index.size()),
      types_(index.size()),
      isReached_(index.size()) {
  if (const Span* span = index.table().find(state.goroutines.front().record)) zone_ = span->zone;
}

void Walker::addVariable(const std::string& name, Address address, Shape& shape) {
  if (!shape.type.hasPointers()) return;
  readVariable(variableNames_.emplace_back(name), Range::sized(address, shape.size), shape.size,
               shapes_.slotsOf(shape, Label::value()));
}

void Walker::addVariable(const std::string& name, Address address, const Slot& only) {
  const uint64_t bytes = only.kind == Kind::Slice ? 3 * kWord : kWord;
  readVariable(variableNames_.emplace_back(name), Range::sized(address, bytes), bytes,
               variableSlots_.emplace_back(1, only));
}

void Walker::readVariable(std::string_view name, Range memory, uint64_t stride,
                          const Slots& slots) {
  if (!state_.binary.hasVariable(memory)) return;
  variables_.emplace(memory.end, memory.start);
  pointers_.variables.push_back({{Step::Kind::Global, std::string(name)}, memory});
  variable_ = name;
  read({kInVariable, {}, memory, stride, &slots});
  variable_ = {};
  if (pointers_.variables.back().pointers.empty()) pointers_.variables.pop_back();
}

void Walker::noteStatic(const Values& in, Address value, Shape* shape, Form form, uint64_t count) {
  if (in.block == kInVariable && shape != nullptr && shape->type.hasPointers())
    statics_.push_back({variable_, Range::sized(value, shape->size * count), shape, form});
}

void Walker::addStatics() {
  // isVariable() misses the start of a variable if a part of it was read first.
  std::set<Range> seen;
  for (; !statics_.empty(); statics_.pop_front()) {
    const Static next = statics_.front();
    if (next.range.empty() || isVariable(next.range.start) || !seen.insert(next.range).second)
      continue;
    const Label prefix = next.form == Form::Array ? Label::element() : Label::value();
    readVariable(next.name, next.range, next.shape->size, shapes_.slotsOf(*next.shape, prefix));
  }
}

bool Walker::isVariable(Address address) const {
  const auto after = variables_.upper_bound(address);
  return after != variables_.end() && after->second <= address;
}

void Walker::addUntyped(TypedPointers::Variable variable) {
  const Range memory = variable.memory;
  for (const TypedPointers::InVariable& pointer : variable.pointers) {
    if (!pointer.place) continue;
    readUntypedWord(pointer.place - kWord, pointer.place + kWord);
    readUntypedWord(pointer.place, std::max(memory.end, pointer.place + 3 * kWord));
  }
  pointers_.variables.push_back(std::move(variable));
}

void Walker::setType(Address block, TypeNumber type) {
  if (const std::optional<Block> found = index_.find(block)) types_[found->number] = type;
}

void Walker::spread(bool untyped) {
  for (;;) {
    if (!pending_.empty()) {
      readPending();
    } else if (untyped && !doubtful_.empty()) {
      settle(doubtful_.front());
      doubtful_.pop_front();
    } else if (untyped && !untyped_.empty()) {
      if (const std::optional<Block> block = untypedBlockAt(untyped_.front())) readUntyped(*block);
      untyped_.pop_front();
    } else {
      return;
    }
  }
}

// In the order of memory, blocks and what they point at are mostly in the cache. A map's entries
// are not, so the index is asked ahead for what they point at.
void Walker::readPending() {
  constexpr size_t kMany = 256;
  batch_.clear();
  batch_.swap(pending_);
  const auto byAddress = [](const Values& a, const Values& b) { return a.base < b.base; };
  if (batch_.size() >= kMany) std::ranges::stable_sort(batch_, byAddress);
  for (const Values& values : batch_) read(values);
}

void Walker::prefetchTargets(Range memory) const {
  forEachWord(image_.view(memory), kWord, [&](size_t /*offset*/, uint64_t word) {
    if (index_.bounds().contains(Address{word})) index_.prefetch({word});
  });
}

// What has a recorded type goes first, as it may lead to the rest.
void Walker::readGarbage() {
  isInGarbage_ = true;
  for (const bool isFirstPass : {true, false}) {
    index_.forEach(0, index_.size(), [&](const Block& block) {
      if (block.zone != zone_ || types_[block.number] != 0 || isReached_[block.number]) return;
      if (isFirstPass) {
        claimByRecord(block);
      } else {
        isReached_[block.number] = true;
        readUntyped(block);
      }
      spread(!isFirstPass);
    });
  }
  for (const BlockNumber block : byteArrays_) {
    if (types_[block] == 0) types_[block] = guessedBytes_;
  }
}

void Walker::read(const Values& values) {
  constexpr size_t kManySlots = 8;
  if (values.slots->empty() || values.stride == 0) return;
  for (Address at = values.range.start; values.range.end - at >= values.stride;
       at += values.stride) {
    if (values.slots->size() >= kManySlots)
      prefetchTargets(Range::sized(at + values.stride, values.stride).clippedTo(values.range));
    for (const Slot& slot : *values.slots) readSlot(values, slot, at + slot.offset);
  }
}

void Walker::name(const Values& in, Address place, Label label, PointerRole role) {
  if (in.block == kInVariable) {
    return pointers_.variables.back().pointers.push_back(
        {place, image_.pointer(place), label == Label::part() ? Label::value() : label, role});
  }
  constexpr uint32_t kChunk = TypedPointers::kChunkBlocks;
  if (place - in.base > UINT32_MAX) return;
  pointers_.byChunk[in.block / kChunk].push_back({static_cast<uint32_t>(place - in.base), label,
                                                  static_cast<uint16_t>(in.block % kChunk), role});
}

void Walker::readSlot(const Values& in, const Slot& slot, Address place) {
  if (slot.kind == Kind::Array) {
    const uint64_t stride = slot.target->size;
    const Range elements = Range::sized(place, stride * slot.length).clippedTo(in.range);
    return read({in.block, in.base, elements, stride, slot.inElement, in.guessed});
  }
  const Address first = image_.pointer(place);
  if (!first) return;
  if (slot.kind == Kind::Interface) {
    Shape* dynamic = shapes_.at(slot.length == 0 ? first : image_.pointer(first + kWord));
    name(in, place + kWord, slot.label);
    return followInterface(dynamic, image_.pointer(place + kWord), in.guessed);
  }
  if (slot.target != nullptr && slot.target->isScheduler)
    return followPointer(first, slot.target, in.guessed);
  name(in, place, slot.label);
  switch (slot.kind) {
    case Kind::Pointer:
      noteStatic(in, first, slot.target, Form::One, 1);
      return followPointer(first, slot.target, in.guessed);
    case Kind::String:
    case Kind::Slice: return readSlice(in, slot, place);
    case Kind::Map: return followMap(first, slot.target, in.guessed);
    case Kind::Channel: return followChannel(first, slot.target, in.guessed);
    case Kind::Struct:
      if (const std::optional<Block> block = untypedBlockAt(first))
        claim(*block, *slot.target, Form::Map, in.guessed);
      return;
    default: return followUntyped(first);
  }
}

void Walker::readSlice(const Values& in, const Slot& slot, Address place) {
  const bool isString = slot.kind == Kind::String;
  const Address start = image_.pointer(place);
  if (!isString && slot.target == nullptr) return followUntyped(start);
  const uint64_t stride = isString ? 1 : slot.target->size;
  const uint64_t length = image_.word(place + kWord);
  const uint64_t capacity = isString ? length : image_.word(place + 2 * kWord);
  const std::optional<Block> block = index_.find(start);
  if (!block) return noteStatic(in, start, slot.target, Form::Array, length);
  if (block->zone != zone_) return;
  if (!isInGarbage_) sliceUse_.add(*block, length * stride, slot, variable_);
  if (types_[block->number] != 0 || claimByRecord(*block)) return;

  const Doubtful pointer{start, slot.target, Form::Array, capacity * stride, in.guessed};
  const bool isWhole = start == evidence_.dataOf(*block).start || block->bytes == 16;
  if (isWhole && fits(pointer.bytes, block->bytes) && !in.guessed) return settle(pointer);
  doubtful_.push_back(pointer);
}

}  // namespace memwalk::go
