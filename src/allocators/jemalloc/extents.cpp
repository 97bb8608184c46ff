#include "allocators/jemalloc/extents.hpp"

namespace memwalk::jemalloc {
namespace {

enum RecordState : uint64_t { IsActive, IsDirty, IsMuzzy, IsRetained };

class TreeWalk {
 public:
  TreeWalk(const Image& image, const Instance& instance)
      : image_(image), instance_(instance), layout_(instance.layout) {}

  Runs run() && {
    RangeSet room(instance_.bases.at(0).blocks);
    forEachEntry(instance_.root, [&](uint64_t slot, uint64_t leaf) {
      const Address covered{slot * RadixTree::kLeafReach};
      const Range entries = Range::sized({leaf}, RadixTree::kNodeBytes);
      if (!entries.start.isAligned(kCacheLineBytes) || !room.contains(entries)) {
        result_.strayPages.push_back(covered);
        return;
      }
      room = room - RangeSet({entries});
      forEachEntry(entries.start, [&](uint64_t page, uint64_t entry) {
        visit(covered + page * kExtentPageBytes, entry);
      });
    });
    if (layout_.sizesLargeByPages) leaveOutPadding();
    return std::move(result_);
  }

 private:
  template <class Visit>
  void forEachEntry(Address node, Visit visit) const {
    const Range range = Range::sized(node, RadixTree::kNodeBytes);
    for (const Extent& extent : image_.extentsIn(range)) {
      const uint64_t skipped = std::max(node, extent.range.start) - node;
      forEachWord(extent.bytes(range), kWordBytes, [&](size_t offset, uint64_t word) {
        if (word != 0) visit((skipped + offset) / kWordBytes, word);
      });
    }
  }

  Address recordIn(uint64_t entry) const { return {entry & layout_.recordMask}; }

  Address recordOf(Address page) const {
    const uint64_t slot = page.value / RadixTree::kLeafReach;
    if (slot >= RadixTree::kFanOut) return {};
    const Address leaf = image_.pointer(instance_.root + slot * kWordBytes);
    return recordIn(
        image_.word(leaf + page.value / kExtentPageBytes % RadixTree::kFanOut * kWordBytes));
  }

  void visit(Address page, uint64_t entry) {
    const Address record = recordIn(entry);
    if (page < end_ || !record) return;
    if (const std::optional<Run> run = readRun(page, entry)) {
      result_.runs.push_back(*run);
      end_ = run->range.end;
    } else if (std::exchange(lastStray_, record) != record) {
      result_.strayPages.push_back(page);
    }
  }

  // The tree has the first and the last page of every extent.
  std::optional<Run> readRun(Address page, uint64_t entry) const {
    const Address record = recordIn(entry);
    const uint64_t bits = image_.word(record + ExtentRecord::kBits);
    const uint64_t bytes = roundDown(image_.word(record + ExtentRecord::kSize), kExtentPageBytes);
    Run run{.range = Range::sized(page, bytes),
            .record = record,
            .arenaIndex = static_cast<uint32_t>(ExtentRecord::kArenaIndex.of(bits)),
            .firstSlot = image_.pointer(record + ExtentRecord::kAddress)};
    if (run.firstSlot.alignedDown(kExtentPageBytes) != page || bytes == 0 ||
        recordOf(run.range.end - kExtentPageBytes) != record) {
      return std::nullopt;
    }
    run.state = classify(run, entry, bits);
    return run;
  }

  Run::State classify(Run& run, uint64_t entry, uint64_t bits) const {
    const uint64_t state = layout_.extentState.of(bits);
    const uint64_t sizeClass = layout_.extentClass.of(bits);
    if (state == IsRetained) return Run::State::Retained;
    if (state == IsMuzzy) return Run::State::Muzzy;
    // One that is being purged, split or merged is active too, but has no size class.
    if (state != IsActive || sizeClass == layout_.classBytes.size()) return Run::State::Dirty;
    if (sizeClass != RadixTree::kSizeClass.of(entry) || sizeClass > layout_.classBytes.size())
      return Run::State::Unsound;
    run.slotBytes = layout_.classBytes[sizeClass];
    if (layout_.sizesLargeByPages && sizeClass >= layout_.smallClasses) {
      run.slotBytes =
          std::min(run.slotBytes, roundDown(run.range.end - run.firstSlot, kExtentPageBytes));
      if (run.slotBytes <= layout_.classBytes[sizeClass - 1]) return Run::State::Unsound;
    }
    if (!run.range.contains(Range::sized(run.firstSlot, run.slotBytes))) return Run::State::Unsound;
    run.slots = 1;
    if (RadixTree::kIsSlab.of(entry) == 0) return Run::State::Large;
    return countRegions(run, bits) ? Run::State::Slab : Run::State::Unsound;
  }

  // Unless cache-oblivious mode is off, each large extent has one more page, so that its block can
  // start at a random offset. Where the offset is 0, only the other extents show that the page is
  // there.
  void leaveOutPadding() {
    const auto isLarge = [](const Run& run) {
      return run.state == Run::State::Large && run.slotBytes >= kSmallestLargeClass;
    };
    const bool isPadded = std::ranges::any_of(result_.runs, [&](const Run& run) {
      return isLarge(run) && run.slotBytes < run.range.size();
    });
    for (Run& run : result_.runs) {
      if (isPadded && isLarge(run) && run.slotBytes == run.range.size())
        run.slotBytes -= kExtentPageBytes;
    }
  }

  bool countRegions(Run& slab, uint64_t bits) const {
    const uint64_t regions = slab.range.size() / slab.slotBytes;
    if (regions > ExtentRecord::kMostRegions || slab.firstSlot != slab.range.start) return false;
    slab.slots = static_cast<uint32_t>(regions);
    forEachFreeRegion(image_, slab, [&](Address /*region*/) { ++slab.freeSlots; });
    return slab.freeSlots == layout_.extentFreeRegions.of(bits);
  }

  const Image& image_;
  const Instance& instance_;
  const Layout& layout_;
  Runs result_;
  Address end_;  // of the last run
  Address lastStray_;
};

}  // namespace

Runs readRuns(const Image& image, const Instance& instance) {
  return TreeWalk(image, instance).run();
}

}  // namespace memwalk::jemalloc
