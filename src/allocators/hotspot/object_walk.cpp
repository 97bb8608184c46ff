#include "allocators/hotspot/object_walk.hpp"

namespace memwalk::hotspot {
namespace {

class ObjectWalk {
 public:
  ObjectWalk(const Vm& vm, const ClassTable& classes, Range stretch)
      : vm_(vm),
        classes_(classes),
        found_{BlockMap(stretch, {static_cast<unsigned>(std::countr_zero(kWordBytes)), 0}),
               std::make_shared<SlotMap>(stretch)} {}

  void walk(Range run) {
    const bool mayBeArchived =
        std::ranges::any_of(overlapping(vm_.target().regions, run), &Region::isFileBacked);
    for (Address at = run.start; at < run.end;) {
      if (!mayBeArchived) at = addSmallObjects({at, run.end});
      if (at == run.end) break;
      const Class* type = classes_.classOf(at);
      const uint64_t bytes =
          type != nullptr ? classes_.sizeOf(*type, at) : classes_.sizeOfClassless(at);
      if (bytes == 0 || bytes > run.end - at) [[unlikely]] {
        at = found_.skipped.emplace_back(Range{at, findNextObject({at, run.end})}).end;
        continue;
      }
      if (type == nullptr || type->isFiller) {
        found_.fillers.push_back({at, at + bytes});
      } else {
        add(*type, {at, at + bytes});
        if (mayBeArchived) noteIfArchived(*type, {at, at + bytes});
      }
      at += bytes;
    }
  }

  WalkedStretch take() && { return std::move(found_); }

 private:
  // Most objects need no more than this. Returns the address of the first that does.
  MEMWALK_HOT Address addSmallObjects(Range run) {
    constexpr size_t kAhead = kKiB;
    const Bytes bytes = vm_.image().view(run);
    size_t offset = 0;
    while (offset + 2 * kWordBytes <= bytes.size()) {
      prefetchLine(&bytes[std::min(offset + kAhead, bytes.size() - 1)]);
      const Class* type = classes_.find(vm_.klassIn(&bytes[offset]));
      if (type == nullptr || type->smallBytes == 0 || type->smallBytes > bytes.size() - offset)
        break;
      found_.objects.add(run.start + offset, type->smallBytes);
      found_.slots->addPattern(run.start + offset, type->slotPattern);
      offset += type->smallBytes;
    }
    return run.start + offset;
  }

  void add(const Class& type, Range object) {
    found_.objects.add(object.start, object.size());
    SlotMap& slots = *found_.slots;
    classes_.forEachSlot(type, object, [&](Address at, SlotMap::Kind kind, const Slot* /*field*/) {
      slots.add(at, kind);
    });
  }

  void noteIfArchived(const Class& type, Range object) {
    classes_.forEachSlot(type, object, [&](Address at, SlotMap::Kind kind, const Slot* /*field*/) {
      if (kind == SlotMap::kReference && vm_.target().image->extentAt(at) == nullptr &&
          vm_.referenceAt(at))
        found_.archived.push_back(vm_.referenceAt(at));
    });
  }

  // A field can look like a header, but hardly like the first of several in a row.
  bool beginsObjects(Range rest) const {
    constexpr int kInARow = 4;
    for (int i = 0; i < kInARow && !rest.empty(); ++i) {
      const Class* type = classes_.classOf(rest.start);
      const uint64_t bytes = type != nullptr ? classes_.sizeOf(*type, rest.start) : 0;
      if (bytes == 0 || bytes > rest.size()) return false;
      rest.start += bytes;
    }
    return true;
  }

  Address findNextObject(Range rest) const {
    const uint64_t step = vm_.objectAlignment();
    for (const Extent& extent : vm_.image().extentsIn(rest)) {
      const Range part = extent.range.clippedTo({rest.start + step, rest.end});
      for (Address at = part.start.alignedUp(step); at < part.end; at += step) {
        if (beginsObjects({at, rest.end})) return at;
      }
    }
    return rest.end;
  }

  const Vm& vm_;
  const ClassTable& classes_;
  WalkedStretch found_;
};

}  // namespace

WalkedStretch walkObjects(const Vm& vm, const ClassTable& classes, Range stretch,
                          const RangeSet& unused) {
  ObjectWalk walk(vm, classes, stretch);
  for (const Range run : RangeSet({stretch}) - unused) walk.walk(run);
  return std::move(walk).take();
}

}  // namespace memwalk::hotspot
