#include "languages/dwarf/pointer_follower.hpp"

namespace memwalk::dwarf {
namespace {

bool fitsWhole(const Layout& layout, const Block& block) {
  return layout.flexibleMember ? layout.flexibleMember->offset <= block.range.size()
                               : fitOf(layout.bytes, block) == Fit::Exact;
}

Address untagged(const Object& pointer) {
  return pointer.pointer(0).alignedDown(pointer.image->wordBytes());
}

// Old code declares a flexible member as [1], and so does a struct that really has one element.
bool mayBeArrayOfThem(const Layout& layout, const Block& block) {
  constexpr uint64_t kFewestOfMany = 16;
  return layout.flexibleMember
             ? layout.flexibleIsOfOne && layout.bytes * kFewestOfMany <= block.bytes
             : layout.bytes * 2 <= block.bytes;
}

bool hasPointerToBlock(const Block& block, const Walker& walker) {
  constexpr uint64_t kExaminedBytes = 256;
  bool found = false;
  forEachWord(slice(walker.image().view(block.range), 0, kExaminedBytes),
              walker.image().wordBytes(), [&](size_t /*offset*/, uint64_t word) {
                found = found || (walker.index().bounds().contains(Address{word}) &&
                                  walker.index().spanOfBlockStartingAt({word}) != nullptr);
              });
  return found;
}

bool hasLengthBeside(const PointerFollower::Place& place, const Pointer& pointer,
                     const Layout& layout, const Block& block) {
  return std::ranges::any_of(pointer.neighbours, [&](const IntegerField& neighbour) {
    const uint64_t length = neighbour.read(place.holder, place.offset);
    return length >= 2 && length <= block.range.size() && isGivenFor(length * layout.bytes, block);
  });
}

}  // namespace

void PointerFollower::follow(const Place& place, const Pointer& pointer, const Block& block) {
  using Kind = Pointer::Target::Kind;
  const Object& from = place.pointer;
  const Address value = from.pointer(0);
  const Pointer::Target& target = layouts_.targetOf(pointer);
  const bool isSure = pointer.isCertain && target.kind != Kind::Opaque;
  walker_.link(from, 0, from.route.label,
               isSure && !from.source.borrows ? pointer.role : PointerRole::Vague);
  if (pointer.role == PointerRole::Vague) return;
  if (pointer.role == PointerRole::Owning) walker_.noteOwner(from, block, pointer.isCounted);
  if (walker_.claims()[block.number].reason() == Reason::Owner || followHint(place, target, block))
    return;

  const Certainty certainty = from.source.certainty;
  switch (target.kind) {
    case Kind::Opaque:
    case Kind::Function: return;
    case Kind::Anything:
      if (followVtable(block, value, certainty) || value != block.range.start || !pointer.isCertain)
        return;
      walker_.claims().contest(block.number);
      return toGuess_.push_back(value);
    case Kind::Scalars:
      return followScalars(from, target, block,
                           hasLengthBeside(place, pointer, *target.layout, block));
    case Kind::Polymorphic:
      if (pointer.isArray || (!followVtable(block, value, certainty) &&
                              layouts_.program().isInModule(walker_.image().pointer(value))))
        waiting_.push_back({value, target.layout, from.site, certainty, pointer.isArray});
      return;
    case Kind::Object: return followObject(place, pointer, *target.layout, block);
  }
}

bool PointerFollower::followVtable(const Block& block, Address object, Certainty certainty) {
  const std::optional<DebugProgram::Class> found =
      layouts_.program().classOf(walker_.image().pointer(object));
  if (!found || found->type == nullptr) return false;
  const Layout& layout = layouts_.ofObjectAt(*found->type, object - found->offset);
  const Address whole = object - found->offset;
  if (whole == block.range.start && isGivenFor(layout.bytes, block)) {
    adopt(block, layout);
  } else if (block.range.contains(whole)) {
    const bool isRepeated =
        walker_.image().word(object + layout.bytes) == walker_.image().word(object);
    waiting_.push_back({whole, &layout, 0, certainty, isRepeated, true});
  }
  return true;
}

bool PointerFollower::fitsChoice(const Place& place, const Pointer::Choice& choice,
                                 const Block& block, bool isLast) const {
  const Object start = Object::in(walker_.image(), {untagged(place.pointer), block.range.end});
  if (choice.tag) {
    return choice.value == (choice.isTagInTarget ? choice.tag->read(start)
                                                 : choice.tag->read(place.holder, place.offset));
  }
  if (isLast) return true;
  ShapeCheck check(walker_.index(), layouts_);
  if (!choice.type->isAggregate()) return check.isText(place.pointer.pointer(0));
  const Layout& layout = layouts_.of(*choice.type);
  if (choice.isArray || start.address != block.range.start || !fitsWhole(layout, block))
    return false;
  check.addObject(start, layout);
  return check.isFlawless();
}

bool PointerFollower::followHint(const Place& place, const Pointer::Target& target,
                                 const Block& block) {
  const auto choice = std::ranges::find_if(target.choices, [&](const Pointer::Choice& each) {
    return fitsChoice(place, each, block, &each == &target.choices.back());
  });
  if (choice == target.choices.end()) return false;

  const Object& from = place.pointer;
  const DataType& type = *choice->type;
  const Certainty certainty = from.source.certainty;
  if (type.kind == DataType::Kind::Pointer && !choice->isArray) {
    const Pointer& pointer = layouts_.pointerOf(type);
    if (layouts_.targetOf(pointer).choices.empty()) follow(place, pointer, block);
  } else if (!type.isAggregate() && type.kind != DataType::Kind::Pointer) {
    followScalars(from, {.layout = &layouts_.arrayOf(type)}, block, true);
  } else if (choice->isArray) {
    waiting_.push_back({from.pointer(0), &layouts_.of(type), from.site, certainty, true});
  } else if (const Layout& layout = layouts_.of(type); untagged(from) != block.range.start) {
    if (block.range.contains(Range::sized(untagged(from), layout.bytes)) &&
        isPlausible(untagged(from), layout))
      visitPart({untagged(from), &layout, from.site, certainty}, block);
  } else if ((fitsWhole(layout, block) || layout.bytes <= block.range.size()) &&
             isPlausible(block.range.start, layout)) {
    // A declaration may yet overrule it.
    claimAndVisit(block, layout, Reason::Inferred, certainty, from.site);
  }
  return true;
}

// It may as well point at the first member of a struct.
void PointerFollower::followScalars(const Object& pointer, const Pointer::Target& target,
                                    const Block& block, bool hasLength) {
  constexpr uint64_t kLargestHeader = 32;
  BlockClaims& claims = walker_.claims();
  const Address value = pointer.pointer(0);
  if (value - block.range.start > (target.mayHaveHeader ? kLargestHeader : 0)) return;
  if (const Reason reason = claims[block.number].reason(); reason != Reason::None) {
    if (reason != Reason::Scalars) claims.contest(block.number);
    return;
  }
  claims.claim(block.number, layouts_.heldBy(*target.layout, pointer.site), Reason::Scalars,
               pointer.source.certainty);
  if (hasLength || target.mayHaveHeader) return;
  // The slack after a string has whatever was there before.
  const uint64_t text =
      target.layout->bytes == 1 ? cString(walker_.image().view(block.range)).size() : 0;
  if (text != 0 && isGivenFor(text + 1, block)) return;
  claims.noteUnproved(block.number);
  if (target.layout->bytes != 1 || hasPointerToBlock(block, walker_)) claims.doubt(block.number);
}

void PointerFollower::followObject(const Place& place, const Pointer& pointer, const Layout& layout,
                                   const Block& block) {
  const Object& from = place.pointer;
  const Address value = from.pointer(0);
  const bool isOwning = pointer.role == PointerRole::Owning && !pointer.isArray;
  const Certainty certainty = std::min(
      from.source.certainty, pointer.isCertain ? Certainty::Declared : Certainty::Doubtful);
  const bool isWhole = value == block.range.start && !layout.isLink &&
                       (isOwning ? isGivenFor(layout.bytes, block) : fitsWhole(layout, block));
  if (isWhole && (isOwning || !mayBeArrayOfThem(layout, block)))
    return claimExact(block, layout, isOwning ? Reason::Owner : Reason::Pointer, certainty,
                      from.site);
  if (!pointer.isCertain || walker_.claims()[block.number].reason() >= Reason::Pointer) return;
  waiting_.push_back({value, &layout, from.site, certainty,
                      pointer.isArray || (value == block.range.start &&
                                          hasLengthBeside(place, pointer, layout, block))});
}

// A pointer to a struct's first member looks like one to the struct, so the outer type wins.
void PointerFollower::claimExact(const Block& block, const Layout& layout, Reason reason,
                                 Certainty certainty, Site site) {
  const BlockClaims::Claim before = walker_.claims()[block.number];
  const bool isChecked = before.layout != layout.number && reason != Reason::Owner;
  ShapeCheck check(walker_.index(), layouts_);
  if (isChecked) {
    check.addPointers(Object::in(walker_.image(), block.range), layout);
    if (!check.isPlausible()) return walker_.claims().contest(block.number);
    const DataType* const other =
        before.reason() == Reason::Pointer ? layouts_[before.layout].type() : nullptr;
    if (other != nullptr && layout.type() != nullptr && certainty == Certainty::Declared) {
      if (layout.type()->embeds(*other, 0)) {
        walker_.claims().withdraw(block.number);
      } else if (!other->embeds(*layout.type(), 0)) {
        walker_.claims().doubt(block.number);
      }
    }
  }
  tallyOf(layout).exact += before.layout != layout.number ? 1 : 0;
  claimAndVisit(block, layout, reason, certainty, site);
  if (isChecked && !check.hasMatch() && walker_.claims()[block.number].layout == layout.number)
    walker_.claims().noteUnproved(block.number);
}

void PointerFollower::claimAndVisit(const Block& block, const Layout& layout, Reason reason,
                                    Certainty certainty, Site site) {
  // If a leftover pointer still finds an object of its type, that object's members are not doubted.
  if (walker_.claims().claim(block.number, layout, reason, certainty)) {
    walker_.visitBlock(
        walker_.enter(block, certainty == Certainty::Guessed ? certainty : Certainty::Declared,
                      site),
        layout);
  }
}

void PointerFollower::guess(const Block& block, unsigned leastEvidence) {
  if (walker_.claims()[block.number].reason() >= Reason::Guess ||
      layouts_.program().classOf(walker_.image().pointer(block.range.start)))
    return;
  if (const Layout* layout = guesser_.guess(block, {.leastEvidence = leastEvidence}))
    claimAndVisit(block, *layout, Reason::Guess, Certainty::Guessed, 0);
}

bool PointerFollower::isPlausible(Address address, const Layout& layout) const {
  ShapeCheck check(walker_.index(), layouts_);
  check.addPointers(Object::in(walker_.image(), Range::sized(address, layout.bytes)), layout);
  return check.isPlausible();
}

PointerFollower::FitTally& PointerFollower::tallyOf(const Layout& layout) {
  if (layout.number >= tallies_.size()) tallies_.resize(2 * size_t{layout.number});
  return tallies_[layout.number];
}

}  // namespace memwalk::dwarf
