// The half of PointerFollower that works on the pointers which have waited.
#include "languages/dwarf/pointer_follower.hpp"

namespace memwalk::dwarf {

bool PointerFollower::inferNext() {
  if (waiting_.empty()) {
    if (toGuess_.empty()) return false;
    const Block block = walker_.index().find(toGuess_.front()).value();
    toGuess_.pop_front();
    // Unlike a lost block, it has a name already in its path, so a guess has less to add.
    constexpr unsigned kLeastEvidence = 2;
    if (walker_.claims()[block.number].reason() == Reason::None) guess(block, kLeastEvidence);
    return true;
  }
  const Inference inference = waiting_.front();
  waiting_.pop_front();
  const Block block = walker_.index().find(inference.value).value();
  const Layout& layout = *inference.layout;
  const BlockClaims::Claim claim = walker_.claims()[block.number];
  // Raw bytes may have objects made in them.
  if ((claim.reason() >= Reason::Inferred && layouts_[claim.layout].bytes != 1) ||
      layout.bytes == 0 || layout.bytes > block.range.end - inference.value ||
      !isPlausible(inference.value, layout))
    return true;
  if (inferArray(inference, block) || inferWhole(inference, block)) return true;
  inference.value == block.range.start ? inferBeginning(inference, block)
                                       : visitPart(inference, block);
  return true;
}

bool PointerFollower::inferArray(const Inference& inference, const Block& block) {
  constexpr uint64_t kMostExamined = 64;
  constexpr uint64_t kFewestStructs = 16;
  const DataType* const type = inference.layout->type();
  const uint64_t cookie = inference.value - block.range.start;  // in which new[] keeps the length
  if (type == nullptr || cookie > (inference.hasLength ? 16 : 0)) return false;
  uint64_t count = (block.range.end - inference.value) / type->bytes;
  if (cookie != 0)
    count = std::min(count, walker_.image().word(inference.value - layouts_.wordBytes()));
  const Layout& array = layouts_.arrayOf(*type);
  const Object first = walker_.enter(block, inference.certainty, inference.site).at(cookie);

  // With no length, its elements have to show that they are such.
  const bool isOfPointers = type->kind == DataType::Kind::Pointer;
  if (!inference.hasLength) {
    uint64_t convincing = 0;
    uint64_t flawed = 0;
    for (uint64_t i = 0; i < std::min(count, kMostExamined); ++i) {
      ShapeCheck check(walker_.index(), layouts_);
      check.addObject(first.at(i * type->bytes), array);
      convincing += check.evidence() != 0 ? 1 : 0;
      flawed += check.isFlawless() ? 0 : 1;
    }
    // The slack of a block may have anything in it.
    const uint64_t slack = (block.range.size() - leastRequestFor(block)) / type->bytes + 1;
    if (isOfPointers ? flawed > slack + convincing
                     : count < kFewestStructs || flawed > 1 || convincing < kFewestStructs / 2)
      return false;
  }
  if (walker_.claims().claim(block.number,
                             isOfPointers ? layouts_.heldBy(array, inference.site) : array,
                             Reason::Inferred, inference.certainty))
    walker_.visitUncounted(first, array, count);
  return true;
}

// The struct that has this one as a member: of an intrusive list, or of inheritance in C.
bool PointerFollower::inferWhole(const Inference& inference, const Block& block) {
  const Layout& part = *inference.layout;
  const uint64_t offset = inference.value - block.range.start;
  if (part.type() == nullptr || part.type()->kind != DataType::Kind::Struct) return false;
  const Layout* const whole = guesser_.guess(block, {part.type(), offset});
  if (whole == nullptr) return false;
  // At the start it may as well be a header, with data of any kind behind it.
  if (offset == 0 && !part.isLink) {
    inferBeginning(inference, block);
    claimAndVisit(block, *whole, Reason::Guess, Certainty::Guessed, inference.site);
  } else if (guesser_.checkOf(block, *whole).evidence() != 0) {
    claimAndVisit(block, *whole, Reason::Inferred, inference.certainty, inference.site);
  } else {
    // It may be some struct that has no debug information.
    visitPart(inference, block);
    claimAndVisit(block, *whole, Reason::Guess, Certainty::Guessed, inference.site);
  }
  return true;
}

void PointerFollower::inferBeginning(const Inference& inference, const Block& block) {
  constexpr uint64_t kRarelyMatchedBytes = 128;
  const Layout& layout = *inference.layout;
  if (walker_.claims()[block.number].reason() >= Reason::Beginning)
    return visitPart(inference, block);
  FitTally& tally = tallyOf(layout);
  const Fit fit = fitOf(layout.bytes, block);
  if (fit == Fit::Exact ||
      (fit == Fit::Loose && (layout.bytes >= kRarelyMatchedBytes || tally.exact > tally.larger))) {
    tally.exact += fit == Fit::Exact ? 1 : 0;
    return claimAndVisit(block, layout, Reason::Inferred, inference.certainty, inference.site);
  }
  if (layout.flexibleMember && !layout.slots.empty())
    return claimAndVisit(block, layout, Reason::Inferred, inference.certainty, inference.site);
  // Its vtable gives a derived class a better name.
  if (layout.type() == nullptr || !layout.type()->isAggregate() ||
      (isPolymorphic(*layout.type()) && !inference.isMostDerived))
    return visitPart(inference, block);
  tally.larger += inference.isMostDerived ? 0 : 1;
  claimAndVisit(block, layouts_.beginningWith(layout), Reason::Beginning, inference.certainty,
                inference.site);
}

void PointerFollower::visitPart(const Inference& inference, const Block& block) {
  const Layout& layout = *inference.layout;
  const uint64_t offset = inference.value - block.range.start;
  const uint32_t claimed = walker_.claims()[block.number].layout;
  const bool isVisited = offset == 0 && claimed != 0 && layouts_[claimed].type() == layout.type();
  if (layout.slots.empty() || isVisited || !inference.value.isAligned(layouts_.wordBytes()) ||
      !visitedParts_.emplace(inference.value, layout.number).second)
    return;
  Object part = walker_.enter(block, inference.certainty, inference.site).at(offset);
  if (offset != 0 || claimed != 0) part.source.kind = Source::Kind::Unnamed;
  walker_.visitBlock(part, layout);
}

}  // namespace memwalk::dwarf
