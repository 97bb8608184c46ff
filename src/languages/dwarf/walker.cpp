#include "languages/dwarf/walker.hpp"

#include "languages/dwarf/pointer_follower.hpp"

namespace memwalk::dwarf {
namespace {

// A heap is visited a few times over at most. Damaged DWARF could make that take for ever.
uint64_t stepsFor(const Image& image) {
  constexpr uint64_t kLeastSteps = 10'000'000;
  uint64_t bytes = 0;
  for (const Extent& extent : image.extentsIn(kAllAddresses)) bytes += extent.range.size();
  return kLeastSteps + bytes;
}

// An array that has one pointer twice in a row does not own what it points to.
bool repeatsPointer(const Object& first, const Layout& element, uint64_t count) {
  constexpr uint64_t kMostExamined = 16;
  const uint64_t offset = element.slots.front().offset;
  for (uint64_t i = 1; i < std::min(count, kMostExamined); ++i) {
    const Address pointer = first.pointer(i * element.bytes + offset);
    if (pointer && pointer == first.pointer((i - 1) * element.bytes + offset)) return true;
  }
  return false;
}

}  // namespace

Walker::Walker(const BlockIndex& index, Layouts& layouts, TypedPointers& pointers,
               const Scope* scope)
    : index_(index),
      layouts_(layouts),
      image_(*layouts.program().program().target.image),
      pointers_(pointers),
      scope_(scope),
      result_{{index.size(), scope != nullptr ? Use::Sparse : Use::Dense}},
      follower_(std::make_unique<PointerFollower>(*this)),
      stepsLeft_(stepsFor(image_)) {}

Walker::~Walker() = default;

void Walker::visitVariable(Step name, const DataType& type, Address address, Bytes value) {
  const Layout& layout = layouts_.of(type);
  const Range memory = Range::sized(address, address ? type.bytes : 0);
  Object object = address ? Object::in(image_, memory) : Object{&image_, {}, value};
  object.source = {Source::Kind::Variable, Certainty::Declared,
                   static_cast<uint32_t>(pointers_.variables.size()), address};
  object.route = {Label::value(), layout.name};
  object.site = layouts_.routes().siteNamed(
      name.kind == Step::Kind::Local ? name.scope + "::" + name.name : name.name);
  pointers_.variables.push_back({std::move(name), memory});
  visitMembers(object, layout);
  if (pointers_.variables.back().pointers.empty()) pointers_.variables.pop_back();
}

void Walker::addRoot(Step name, std::span<const Address> blocks, Label label) {
  TypedPointers::Variable& root =
      pointers_.variables.emplace_back(TypedPointers::Variable{std::move(name)});
  for (const Address block : blocks)
    root.pointers.push_back({{}, block, label, PointerRole::Owning});
}

void Walker::spread(bool withInferences) {
  do {
    for (; !pending_.empty(); pending_.pop_front()) {
      const Pending next = pending_.front();
      Object first = Object::in(image_, {next.address, kAllAddresses.end});
      first.source = next.source;
      first.site = next.site;
      visitElements(first, *next.layout, next.count);
    }
  } while (withInferences && follower_->inferNext());
}

WalkResult Walker::finish() && {
  spread(true);
  for (BlockNumber block = 0; block < index_.size(); ++block) {
    if (result_.claims[block].hasOwner != 0) pointers_.hasOwner[block] = true;
  }
  result_.names.resize(2);
  for (uint32_t number = 1; number <= layouts_.size(); ++number) {
    const TypeNumber name = layouts_[number].name;
    const TypeNumber guess = layouts_.routes().guessed(name);
    result_.names.push_back(follower_->isMostlyHeader(number) ? guess : name);
    result_.names.push_back(guess);
  }
  return std::move(result_);
}

std::optional<Block> Walker::findBlock(Address address) const {
  if (!index_.bounds().contains(address)) return std::nullopt;
  const std::optional<Block> block = index_.find(address);
  return block && (scope_ == nullptr || scope_->isDoubted[block->number]) ? block : std::nullopt;
}

void Walker::link(const Object& from, uint64_t offset, Label label, PointerRole role) {
  const Source& source = from.source;
  if (role == PointerRole::Owning && source.certainty == Certainty::Doubtful)
    role = PointerRole::Plain;
  const Address place = from.address ? from.address + offset : Address();
  if (source.kind == Source::Kind::Variable) {
    pointers_.variables[source.number].pointers.push_back(
        {place, from.pointer(offset), label, role});
  } else if (source.kind == Source::Kind::Block && place - source.start <= UINT32_MAX) {
    pointers_.byChunk[source.number / TypedPointers::kChunkBlocks].push_back(
        {static_cast<uint32_t>(place - source.start), label,
         static_cast<uint16_t>(source.number % TypedPointers::kChunkBlocks), role});
  }
}

void Walker::noteOwner(const Object& from, const Block& block, bool isCounted) {
  if (from.source.certainty != Certainty::Doubtful) result_.claims.noteOwner(block.number);
  if (isCounted && scope_ != nullptr && scope_->isDefinitelyLost[block.number])
    result_.cycleLinks.push_back({block.number, from.site});
}

Object Walker::enter(const Block& block, Certainty certainty, Site site) const {
  Object object = Object::in(image_, block.range);
  object.source = {Source::Kind::Block, certainty, static_cast<uint32_t>(block.number),
                   block.range.start};
  object.site = site;
  return object;
}

std::optional<Object> Walker::own(const Object& from, uint64_t offset, Label label,
                                  const Owned& owned) {
  const std::optional<Block> block = findBlock(owned.start);
  if (!block || block->range.start != owned.start ||
      !isGivenFor(std::clamp(block->range.size(), owned.bytes, owned.bytes + owned.spareBytes),
                  *block))
    return std::nullopt;
  link(from, offset, label, PointerRole::Owning);
  noteOwner(from, *block, false);
  const bool wasCounted = result_.claims[block->number].layout == owned.layout.number;
  if (!result_.claims.claim(block->number, owned.layout, Reason::Owner, from.source.certainty))
    return std::nullopt;
  if (owned.objects != 1 && !wasCounted && scope_ == nullptr) {
    pointers_.arrays.push_back(
        {static_cast<uint32_t>(block->number),
         static_cast<uint32_t>(std::min<uint64_t>(owned.objects, UINT32_MAX))});
  }
  return enter(*block, from.source.certainty, from.site);
}

// Depth first is the order in which most structures were allocated, and so lie in memory.
void Walker::visitBlock(const Object& first, const Layout& layout, uint64_t count) {
  constexpr unsigned kDeepestVisit = 24;
  if (layout.slots.empty() && !layout.flexibleMember) return;
  if (depth_ >= kDeepestVisit)
    return pending_.push_back({first.address, &layout, count, first.source, first.site});
  ++depth_;
  visitElements(first, layout, count);
  --depth_;
}

void Walker::visitElements(const Object& first, const Layout& layout, uint64_t count) {
  if (count == 0) return;
  visitMembers(first, layout);
  for (uint64_t i = 1; i < count && stepsLeft_ != 0; ++i) {
    prefetchAhead(first, layout, i, count);
    visitMembers(first.at(i * layout.bytes), layout);
  }
  if (layout.flexibleMember && !layout.isRepeated) visitFlexibleMember(first, layout);
}

// Most containers begin with their pointer too.
void Walker::prefetchAhead(const Object& first, const Layout& layout, uint64_t position,
                           uint64_t count) const {
  constexpr uint64_t kAhead = 8;
  if (position + 2 * kAhead >= count || layout.slots.empty()) return;
  const uint64_t offset = layout.slots.front().offset;
  prefetchBlock(first.pointer((position + 2 * kAhead) * layout.bytes + offset));
  prefetchClaim(first.pointer((position + kAhead) * layout.bytes + offset));
}

void Walker::visitFlexibleMember(const Object& object, const Layout& layout) {
  const Layout& element = layouts_.arrayOf(*layout.flexibleElement);
  if (element.slots.empty()) return;
  const Object first = partAt(object, *layout.flexibleMember);
  // Only a struct that has its block to itself has the rest of it.
  const std::optional<Block> block = findBlock(object.address);
  if (block && first.address < block->range.end) {
    visitUncounted(first, element,
                   object.source.kind == Source::Kind::Block
                       ? (block->range.end - first.address) / element.bytes
                       : 1);
  }
}

void Walker::visitUncounted(const Object& first, const Layout& layout, uint64_t count) {
  const bool isPointer = layout.slots.size() == 1 && layout.slots.front().pointer;
  const bool borrows =
      isPointer && layout.bytes == image_.wordBytes() && repeatsPointer(first, layout, count);
  // All elements of an array of C++ or Rust objects have been constructed.
  const bool mayHaveLeftovers = layout.parts.front().type->language == SourceLanguage::C ||
                                std::ranges::all_of(layout.slots, [](const Slot& slot) {
                                  return slot.pointer && slot.pointer->role != PointerRole::Owning;
                                });
  for (uint64_t i = 0; i < count && stepsLeft_ != 0; ++i) {
    Object element = first.at(i * layout.bytes);
    // Pages that were never touched have nothing to follow.
    if (element.bytes.empty()) {
      const auto extents =
          image_.extentsIn(Range::sized(element.address, (count - i) * layout.bytes));
      if (extents.empty() || !element.address) return;
      const uint64_t skipped = (extents.front().range.start - element.address) / layout.bytes;
      i += skipped;
      element = first.at(i * layout.bytes);
    }
    prefetchAhead(first, layout, i, count);
    element.source.borrows = borrows;
    if (i != 0 && mayHaveLeftovers)
      element.source.certainty = std::min(element.source.certainty, Certainty::Doubtful);
    ShapeCheck check(index_, layouts_);
    if (!isPointer) check.addObject(element, layout);
    if (check.isPlausible()) visitMembers(element, layout);
  }
}

Object Walker::partAt(const Object& object, const Slot& slot) const {
  Routes& routes = layouts_.routes();
  Object part = object.at(slot.offset);
  for (const Route& step : slot.steps) {
    part.route = routes.then(part.route, step, isGuess(object));
    if (slot.site == 0) part.site = routes.below(part.site, step.label);
  }
  if (slot.site != 0) part.site = slot.site;
  return part;
}

void Walker::visitMembers(const Object& object, const Layout& layout) {
  stepsLeft_ -= std::min<uint64_t>(stepsLeft_, layout.slots.size() + 1);
  if (stepsLeft_ == 0) return;
  for (const Slot& slot : layout.slots) visitSlot(object, slot);
}

void Walker::visitSlot(const Object& object, const Slot& slot) {
  if (slot.container != nullptr) {
    Object part = partAt(object, slot);
    if (slot.container->type != 0) part.route.type = slot.container->type;
    slot.container->visit(part, *this);
  } else if (const std::optional<Block> block = findBlock(object.pointer(slot.offset))) {
    follower_->follow({partAt(object, slot), object, slot.offset}, *slot.pointer, *block);
  }
}

// Pages that were reserved and never touched cost nothing.
void Walker::noteCapacity(const Object& container, const Room& room) {
  if (room.noun == nullptr || container.site == 0 ||
      container.source.certainty == Certainty::Guessed)
    return;
  if (container.site >= result_.capacity.size())
    result_.capacity.resize(2 * size_t{container.site});
  WalkResult::Capacity& sum = result_.capacity[container.site];
  sum.noun = room.noun;
  sum.language = room.language;
  sum.usedBytes += room.usedBytes;
  if (room.unused.empty()) return;
  ++sum.containers;
  sum.emptyContainers += room.usedBytes == 0 ? 1 : 0;
  if (room.unused.size() < kSmallestPageBytes) {
    sum.unusedBytes += room.unused.size();
    return;
  }
  for (const Extent& extent : image_.extentsIn(room.unused))
    sum.unusedBytes += extent.range.clippedTo(room.unused).size();
}

}  // namespace memwalk::dwarf
