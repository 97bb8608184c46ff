#include "allocators/musl/slots.hpp"

#include <bit>

#include "base/cpu.hpp"

namespace memwalk::musl {
namespace {

class SlotReader {
 public:
  explicit SlotReader(const Image& image) : image_(image) {}

  Contents read(std::span<const Group> groups) && {
    isLarge_ = groups.front().home == Group::Home::LargeMapping;
    if (!isLarge_) {
      contents_.blocks.emplace(Range{groups.front().range.start, groups.back().range.end},
                               kGeometry);
    }
    for (const Group& group : groups) {
      viewStart_ = group.range.start;
      view_ = image_.view(group.range);
      readGroup(group);
    }
    return std::move(contents_);
  }

 private:
  static constexpr BlockMap::Geometry kGeometry{kUnitShift, 0};

  // Headers and trailers alike are the four bytes before some address.
  uint32_t intBefore(Address address) const {
    const uint64_t offset = address - viewStart_;
    if (offset <= view_.size()) [[likely]]
      return load<uint32_t>(&view_[offset - kIntBytes]);
    return static_cast<uint32_t>(image_.integer(address - kIntBytes, kIntBytes).value_or(0));
  }
  BlockHeader headerOf(Address block) const { return std::bit_cast<BlockHeader>(intBefore(block)); }

  // A nested group is smaller than the slot that it is in, which bounds the recursion.
  // NOLINTBEGIN(misc-no-recursion)
  void readGroup(const Group& group) {
    uint32_t freed = group.freed;
    for (uint32_t left = group.usedSlots(); left != 0; left &= left - 1) {
      const auto index = static_cast<unsigned>(std::countr_zero(left));
      const Range slot = Range::sized(group.slot(index), group.slotBytes);
      const Address block = findBlock(group, slot);
      // free() marks the header first, and may then have to wait for the lock.
      if (headerOf(block).isFreed()) {
        freed |= 1U << index;
      } else if (!isHeaderOfSlot(group, index, block)) [[unlikely]] {
        const bool isAdjacent = slot.start - lastBlock_.end < kUnitBytes;
        contents_.unsound.push_back({slot, isAdjacent ? lastBlock_ : Range()});
      } else if (!readBlock(block, slot)) [[unlikely]] {
        const bool hasTrailer = headerOf(block).kind == BlockHeader::kSpareInTrailer;
        contents_.unsound.push_back({slot, hasTrailer ? Range{block, block} : Range()});
      }
    }
    if ((group.available | freed) != 0) {
      contents_.free.push_back(
          {Range::sized(group.slot(0), group.slotBytes), group.available, freed});
    }
  }

  bool readBlock(Address block, Range slot) {
    const unsigned kind = headerOf(block).kind;
    if (kind == BlockHeader::kNestedGroup) {
      const std::optional<Group> nested = readNestedGroup(image_, {block, slot.end});
      if (nested) readGroup(*nested);
      return nested.has_value();
    }
    const Address end = slot.end - BlockHeader::kBytes;
    const bool isInTrailer = kind == BlockHeader::kSpareInTrailer;
    const uint64_t spare = isInTrailer ? intBefore(end) : kind;
    if (isInTrailer != (spare > BlockHeader::kMostSpareInline) || spare > end - block) return false;
    addBlock({block, end - spare});
    if (intBefore(end - spare + 1) >> 24 != 0) [[unlikely]]
      contents_.overrun.push_back({block, end - spare});
    return true;
  }
  // NOLINTEND(misc-no-recursion)

  // A block need not start where its slot does, so that addresses recur less often, or to align it.
  Address findBlock(const Group& group, Range slot) const {
    const BlockHeader header = headerOf(slot.start);
    if (!header.isDetour() || header.units * kUnitBytes >= slot.size()) return slot.start;
    const Address block = slot.start + header.units * kUnitBytes;
    if (group.home != Group::Home::LargeMapping) [[likely]]
      return block;
    // A great alignment overflows the detour, which is then short by a multiple of its limit.
    constexpr uint64_t kStep = BlockHeader::kUnitsLimit * kUnitBytes;
    for (Address far = block + kStep; far < slot.end; far += kStep) {
      if (headerOf(far).isFar != 0 && isHeaderOfSlot(group, 0, far)) return far;
    }
    return block;
  }

  bool isHeaderOfSlot(const Group& group, unsigned index, Address block) const {
    const BlockHeader header = headerOf(block);
    const uint64_t units = (block - group.slot(0)) / kUnitBytes;
    if (header.slot != index) return false;
    if (header.isFar == 0) [[likely]]
      return header.units == units;
    return header.units == 0 && units >= BlockHeader::kUnitsLimit &&
           intBefore(block - BlockHeader::kBytes) == units;
  }

  void addBlock(Range block) {
    lastBlock_ = block;
    if (isLarge_) [[unlikely]] {
      if (!block.empty()) {
        contents_.blocks = BlockMap::ofOneBlock(block);
        return;
      }
      contents_.blocks.emplace(Range::sized(block.start, kUnitBytes), kGeometry);
    }
    contents_.blocks->append(block.start, block.size());
  }

  const Image& image_;
  bool isLarge_ = false;
  Address viewStart_;
  Bytes view_;  // of the outermost group, up to its first untouched page
  Range lastBlock_;
  Contents contents_;
};

}  // namespace

MEMWALK_HOT Contents readSlots(const Image& image, std::span<const Group> groups) {
  return SlotReader(image).read(groups);
}

}  // namespace memwalk::musl
