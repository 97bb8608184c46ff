#include "languages/dwarf/shape_check.hpp"

#include <bit>

#include "base/page_size.hpp"

namespace memwalk::dwarf {
namespace {

constexpr uint64_t kAlignment = 16;

bool isOfGlibc(const Block& block) { return block.span->blocks.geometry().lastWordIsNextHeader; }

// How much more than was asked for `block` can have. Size classes are a quarter of a power of two
// apart, and what has its own mapping is rounded to pages.
uint64_t largestSlackOf(const Block& block) {
  constexpr uint64_t kSmallestChunk = 24;
  const uint64_t bytes = block.range.size();
  if (isOfGlibc(block)) return bytes <= kSmallestChunk ? bytes : kAlignment - 1;
  const uint64_t spacing = std::max(kAlignment, std::bit_floor(bytes - 1) / 4);
  const bool isMappedWithHeader = bytes % kSmallestPageBytes >= kSmallestPageBytes - 2 * kAlignment;
  return std::max(spacing, isMappedWithHeader ? kSmallestPageBytes : 0) - 1;
}

}  // namespace

Fit fitOf(uint64_t bytes, const Block& block) {
  if (bytes > block.range.size()) return Fit::TooSmall;
  const uint64_t slack = block.range.size() - bytes;
  const uint64_t largest = largestSlackOf(block);
  if (slack <= largest) return Fit::Exact;
  return isOfGlibc(block) &&
                 block.range.size() - std::max(bytes, kAlignment) <= largest + kAlignment
             ? Fit::Loose
             : Fit::Larger;
}

uint64_t leastRequestFor(const Block& block) {
  return block.range.size() - std::min(block.range.size(), largestSlackOf(block));
}

void ShapeCheck::addPointers(const Object& object, const Layout& layout) {
  for (const Slot& slot : layout.slots) {
    if (++examined_ > kMostExamined) return;
    if (slot.container != nullptr) {
      slot.container->check(object.at(slot.offset), *this);
    } else if (const Address value = object.pointer(slot.offset)) {
      addPointer(value, *slot.pointer);
    }
  }
}

void ShapeCheck::addObject(const Object& object, const Layout& layout) {
  constexpr uint64_t kLargestCount = 1 << 30;
  addPointers(object, layout);
  for (const auto [offset, kind] :
       std::span(layout.checks).first(std::min(layout.checks.size(), kMostExamined))) {
    const bool isOdd = kind == Layout::Check::Kind::Bool ? object.integer(offset, 1) > 1
                       : kind == Layout::Check::Kind::ReferenceCount
                           ? object.word(offset) - 1 >= kLargestCount
                           : index_.bounds().contains(object.pointer(offset)) &&
                                 index_.spanOfBlockStartingAt(object.pointer(offset)) != nullptr;
    oddScalars_ += isOdd ? 1 : 0;
  }
}

void ShapeCheck::addBlock(Address start, uint64_t bytes, uint64_t mostBytes) {
  const std::optional<Block> block = index_.find(start);
  const bool fits = block && block->range.start == start &&
                    isGivenFor(std::clamp(block->range.size(), bytes, mostBytes), *block);
  // An allocator of the program's own may have it anywhere.
  const bool isElsewhere = (!block || block->range.start != start) &&
                           layouts_.program().program().target.regionAt(start) != nullptr;
  if (fits) return addMatch(true);
  ++(isElsewhere ? oddScalars_ : mismatches_);
}

// Some pointers begin with a few printable bytes and a zero.
bool ShapeCheck::isText(Address address) const {
  constexpr size_t kExamined = 8;
  const Target& target = layouts_.program().program().target;
  const std::string_view text = cString(target.image->view(Range::sized(address, kExamined)));
  const auto isPrintable = [](char each) {
    return (each >= ' ' && each <= '~') || each == '\n' || each == '\t';
  };
  return text.size() >= 2 && std::ranges::all_of(text, isPrintable) &&
         (text.size() == kExamined || !address.isAligned(layouts_.wordBytes()) ||
          target.regionAt(target.image->pointer(address)) == nullptr);
}

void ShapeCheck::addPointer(Address value, const Pointer& pointer) {
  using Kind = Pointer::Target::Kind;
  constexpr uint64_t kLargestMarker = 4096;  // as in (T*)-1
  if (!pointer.isCertain || pointer.role == PointerRole::Vague) return;
  const Pointer::Target& target = layouts_.targetOf(pointer);
  if (const std::optional<Block> block = index_.find(value))
    return target.choices.empty() ? addPointerToBlock(value, target, *block) : addMatch(false);
  const Region* const region = layouts_.program().program().target.regionAt(value);
  if (region == nullptr) {
    const bool mayBeMeant =
        target.kind == Kind::Anything || value.value + kLargestMarker < 2 * kLargestMarker;
    ++(mayBeMeant ? oddScalars_ : mismatches_);
  } else if (target.kind == Kind::Function) {
    region->executable ? addMatch(true) : addMismatch();
  } else {
    addMatch(false);
  }
}

void ShapeCheck::addPointerToBlock(Address value, const Pointer::Target& target,
                                   const Block& block) {
  using Kind = Pointer::Target::Kind;
  const bool isStart = value == block.range.start;
  switch (target.kind) {
    case Kind::Function: return addMismatch();
    case Kind::Anything:
    case Kind::Opaque: return addMatch(false);
    case Kind::Scalars:
      return addMatch((isStart || target.mayHaveHeader) && target.layout->bytes == 1 &&
                      isText(value));
    case Kind::Object:
    case Kind::Polymorphic: break;
  }
  // It may be the end of an array.
  if (target.layout->bytes > block.range.end - value)
    return isStart ? addMismatch() : addMatch(false);
  addMatch(isStart && (isGivenFor(target.layout->bytes, block) || target.layout->flexibleMember));
}

}  // namespace memwalk::dwarf
