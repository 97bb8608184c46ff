#include "analysis/crash/damage_diagnosis.hpp"

#include <fmt/format.h>

#include "analysis/crash/death.hpp"
#include "analysis/crash/overrun.hpp"
#include "analysis/crash/suspects.hpp"

namespace memwalk {
namespace {

// Each may cost a pass over all memory.
constexpr size_t kMostDiagnosed = 16;

bool isOfCollector(const Damage& damage, const Heap& heap) {
  return std::ranges::any_of(heap.zones, [&](const Zone& zone) {
    return zone.managed && zone.allocator == damage.allocator;
  });
}

bool isInGap(const Damage& damage, const Image& image) {
  return std::ranges::any_of(image.gaps(), [&](const Gap& gap) {
    return gap.range.contains(damage.address) || gap.range.contains(damage.link);
  });
}

bool hasRegisterNear(const Thread& thread, Address address) {
  constexpr uint64_t kNear = 32;
  return address && std::ranges::any_of(thread.arch().registers.general, [&](unsigned position) {
           return thread.generalRegister(position) + kNear - address.value <= 2 * kNear;
         });
}

// A thread inside the allocator leaves headers and lists half-written for a moment. After a crash
// the thread inside is usually the one that ran into the damage, so only the others raise doubt.
bool mayBeUpdate(const Damage& damage, const Analysis& analysis) {
  const Target& target = analysis.target();
  if (target.missingThreads) return true;
  if (!analysis.heap().midUpdate) return false;
  if (!target.hasCrashed()) return true;
  return std::ranges::any_of(std::span(target.threads).subspan(1), [&](const Thread& thread) {
    return thread.isAwake() &&
           (hasRegisterNear(thread, damage.address) || hasRegisterNear(thread, damage.suspect) ||
            hasRegisterNear(thread, damage.link));
  });
}

class DamageDiagnosis {
 public:
  DamageDiagnosis(const Analysis& analysis, const std::optional<DeathReport>& death)
      : analysis_(analysis),
        heap_(analysis.heap()),
        image_(*analysis.target().image),
        death_(death) {
    for (const Damage& damage : heap_.damage.kept()) {
      if (!isOfCollector(damage, heap_) && !isInGap(damage, image_) &&
          !mayBeUpdate(damage, analysis))
        found_.push_back(&damage);
    }
  }

  // Each step leaves out what an earlier one explains.
  std::vector<DamageReport> run() && {
    forEach(Damage::Kind::BrokenHeader, &DamageDiagnosis::addHeader);
    explained_.insert(explained_.end(), heap_.unread.begin(), heap_.unread.end());
    addFailedCall();
    forEach(Damage::Kind::InvalidFree, &DamageDiagnosis::addInvalidFree);
    forEach(Damage::Kind::DoubleFree, &DamageDiagnosis::addDoubleFree);
    forEach(Damage::Kind::BrokenLink, &DamageDiagnosis::addLink);
    forEach(Damage::Kind::WrongListLength, &DamageDiagnosis::addLink);
    return std::move(reports_);
  }

 private:
  void forEach(Damage::Kind kind, void (DamageDiagnosis::*add)(const Damage&)) {
    for (const Damage* damage : found_) {
      if (damage->kind == kind && reports_.size() < kMostDiagnosed) (this->*add)(*damage);
    }
  }

  bool isExplained(Address address) const {
    return address &&
           std::ranges::any_of(explained_, [&](Range range) { return range.contains(address); });
  }
  // A list that leads into overwritten memory goes on from there to anywhere.
  bool isExplained(const Damage& damage) const {
    return isExplained(damage.suspect) || isExplained(damage.address) || isExplained(damage.link);
  }

  bool isSuspected(Address block) const {
    return std::ranges::any_of(reports_, [&](const DamageReport& report) {
      return report.suspect && report.suspect->address == block;
    });
  }

  SuspectReport describe(Range block) const {
    const std::optional<Block> used = heap_.index.find(block.start);
    if (used && used->range.start == block.start) return describeUsedBlock(analysis_, *used);
    if (RangeSet(heap_.unread).contains(Range::sized(block.start, 1))) return {block.start};
    return describeFreedBlock(analysis_, block);
  }
  static Range suspectOf(const Damage& damage) {
    return Range::sized(damage.suspect, damage.suspectBytes);
  }

  // The header is sound, but for what it says of the block before. That block is free, and its last
  // word was overwritten, or free aborted just as it had marked it.
  bool isAboutFreeBlock(const Damage& header) const {
    if (!header.range.empty()) return false;
    return (death_ && death_->reason == AbortReason::BrokenList) ||
           std::ranges::any_of(found_, [&](const Damage* other) {
             return other->kind == Damage::Kind::BrokenLink &&
                    (other->suspect == header.suspect || other->link == header.suspect);
           });
  }

  void addHeader(const Damage& damage) {
    if (isAboutFreeBlock(damage)) return;
    // One overflow can break the headers of several slots in a row.
    const bool goesOn =
        damage.suspect ? isSuspected(damage.suspect) : isExplained(damage.range.start - 1);
    explained_.push_back(damage.range);
    if (goesOn) return;
    DamageReport report{damage.suspect ? DamageKind::Overflow : DamageKind::BrokenHeader,
                        damage.address, DamageEvidence::Header, damage.allocator};
    if (damage.suspect) report.suspect = describe(suspectOf(damage));
    if (damage.suspectBytes != 0) report.overrun = measureOverrun(damage);
    reports_.push_back(std::move(report));
  }

  OverrunReport measureOverrun(const Damage& damage) const {
    const Range block = suspectOf(damage);
    // Beyond the next header, nothing bounds it unless that header's block was skipped.
    const Address limit = damage.range.start == block.end
                              ? std::max(damage.range.end, block.end + image_.wordBytes())
                              : kAllAddresses.end;
    OverrunReport overrun{findRunAcross(image_, block.end, {block.start, limit}).end - block.end};
    // No size has a bit that high, so that byte of the header was written too.
    const uint64_t header = image_.word(block.end);
    if (damage.range.start == block.end && header >> 32 != 0)
      overrun.least = std::max<uint64_t>(overrun.least, (std::bit_width(header) + 7) / 8);
    overrun.least = std::max<uint64_t>(overrun.least, 1);
    if (damage.range.start == block.end && image_.knows(Range::sized(limit, 1)) &&
        analysis_.heap().claimed().contains(Range::sized(limit, 1)))
      overrun.most = limit - block.end;
    return overrun;
  }

  // Only a pointer that free refused at once says anything. One that it had begun to free looks
  // freed, whatever went wrong next.
  void addFailedCall() {
    if (!death_ || !death_->call) return;
    const AddressReport& pointer = death_->call->pointer;
    const Address address = pointer.address.value_or(Address());
    const bool isRefused = !death_->reason || death_->reason <= AbortReason::InvalidPointer;
    DamageReport report{DamageKind::InvalidFree, address, DamageEvidence::FailedCall,
                        heap_.zones.empty() ? "" : heap_.zones.front().allocator, pointer.block};
    switch (pointer.kind) {
      case AddressKind::Block:
      case AddressKind::DamagedHeap: return;
      case AddressKind::FreedBlock:
        if (!isRefused || (!death_->reason && !found_.empty()) || isExplained(address)) return;
        if (address.isAligned(2 * uint64_t{image_.wordBytes()}) &&
            pointer.block->address == address) {
          report.kind = DamageKind::DoubleFree;
        } else {
          report.suspect.reset();
        }
        break;
      // A broken list hides the free blocks beyond the break.
      case AddressKind::BetweenBlocks:
      case AddressKind::InsideBlock:
        if (!found_.empty()) return;
        break;
      default: break;
    }
    explained_.push_back(Range::sized(address, 1));
    reports_.push_back(std::move(report));
  }

  void addInvalidFree(const Damage& damage) {
    if (isExplained(damage)) return;
    reports_.push_back({DamageKind::InvalidFree, damage.address, DamageEvidence::ListedInside,
                        damage.allocator, describe(suspectOf(damage))});
  }

  void addDoubleFree(const Damage& damage) {
    if (isExplained(damage)) return;
    // The link of a block that is on two lists is wrong for one of them.
    explained_.push_back(Range::sized(damage.suspect, std::max<uint64_t>(damage.suspectBytes, 1)));
    reports_.push_back({DamageKind::DoubleFree, damage.suspect, DamageEvidence::ListedTwice,
                        damage.allocator, describeFreedBlock(analysis_, suspectOf(damage))});
  }

  void addLink(const Damage& damage) {
    if (isExplained(damage)) return;
    const bool isOfLength = damage.kind == Damage::Kind::WrongListLength;
    const bool isOfList =
        damage.link && (!damage.address || damage.address == damage.suspect || !damage.suspect) &&
        damage.link != damage.suspect;
    DamageReport report{DamageKind::BrokenList, damage.address,
                        isOfLength ? DamageEvidence::ListLength
                        : isOfList ? DamageEvidence::Link
                                   : DamageEvidence::FreeBlock,
                        damage.allocator};
    if (damage.suspect) {
      if (report.evidence != DamageEvidence::FreeBlock || damage.link)
        report.address = damage.suspect;
      explained_.push_back(
          Range::sized(damage.suspect, std::max<uint64_t>(damage.suspectBytes, 1)));
      report.kind = DamageKind::WriteAfterFree;
      // A block that malloc has handed out again is in use, and was free when it was written to.
      report.suspect = damage.address ? describeFreedBlock(analysis_, suspectOf(damage))
                                      : describe(suspectOf(damage));
      considerNeighbour(report);
    }
    reports_.push_back(std::move(report));
  }

  // Where blocks have no headers, an overflow runs straight into the link of the next.
  void considerNeighbour(DamageReport& report) {
    const Address freed = report.suspect->address;
    const Range run = findRunAcross(image_, freed, kAllAddresses);
    const std::optional<Block> before = heap_.index.find(freed - 1);
    const Span* span = heap_.index.table().find(freed);
    if (span == nullptr || span->blocks.geometry().lastWordIsNextHeader) return;
    if (before && !run.empty() && run.start >= before->range.start) {
      report.kind = DamageKind::Overflow;
      report.suspect = describeUsedBlock(analysis_, *before);
      report.overrun = {run.end - freed};
      explained_.push_back(run);
    } else if (!run.empty() || (before && report.suspect->dangling.empty() &&
                                image_.word(freed - image_.wordBytes()) != 0)) {
      report.kind = DamageKind::BrokenList;
      report.suspect.reset();
    }
  }

  const Analysis& analysis_;
  const Heap& heap_;
  const Image& image_;
  const std::optional<DeathReport>& death_;
  std::vector<const Damage*> found_;
  std::vector<Range> explained_;
  std::vector<DamageReport> reports_;
};

Range overwrittenBy(const DamageReport& damage, uint64_t wordBytes) {
  constexpr uint64_t kMostShown = 64;
  if (damage.overrun && damage.suspect && damage.suspect->bytes) {
    return Range::sized(damage.suspect->address + *damage.suspect->bytes,
                        std::clamp(damage.overrun->least, wordBytes, kMostShown));
  }
  const bool isWritten = damage.evidence <= DamageEvidence::FreeBlock && damage.address;
  return isWritten ? Range::sized(damage.address, 2 * wordBytes) : Range();
}

}  // namespace

std::vector<DamageReport> diagnoseDamage(const Analysis& analysis,
                                         const std::optional<DeathReport>& death) {
  if (analysis.isRecording()) return {};
  return DamageDiagnosis(analysis, death).run();
}

std::vector<DamageReport> diagnoseDamage(const Analysis& analysis) {
  return diagnoseDamage(analysis,
                        analysis.target().hasCrashed() ? describeDeath(analysis) : std::nullopt);
}

void addOverwrittenBytes(const Analysis& analysis, std::vector<DamageReport>& damage) {
  for (DamageReport& each : damage) {
    const Image& image = *analysis.target().image;
    const Range range = overwrittenBy(each, image.wordBytes());
    std::vector<std::byte> bytes(range.size());
    if (range.empty() || !image.read(range.start, bytes)) continue;
    // A short text leaves some of what was there.
    const uint64_t written =
        each.overrun && each.overrun->least > 1 ? each.overrun->least : image.wordBytes();
    const std::string_view text = cString(bytes);
    if (isText(text.substr(0, written)) &&
        text.size() + 1 >= std::min<uint64_t>(written, bytes.size())) {
      each.text = isText(text) ? text : text.substr(0, written);
    } else {
      each.hexadecimal = fmt::format("{:02x}", fmt::join(bytes, ""));
    }
  }
}

}  // namespace memwalk
