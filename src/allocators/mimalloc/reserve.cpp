#include "allocators/mimalloc/reserve.hpp"

#include "allocators/mapped_memory.hpp"
#include "heap/variables.hpp"

namespace memwalk::mimalloc {
namespace {

constexpr uint64_t kWordBits = 64;

bool isSet(const Image& image, Address bitmap, uint64_t bit) {
  return (image.word(bitmap + bit / kWordBits * kWordBytes) >> bit % kWordBits & 1) != 0;
}

class ReserveSearch {
 public:
  ReserveSearch(const Target& target, const State& state, const Segments& segments)
      : image_(*target.image),
        pageBytes_(target.pageBytes),
        state_(state),
        layout_(*segments.layout),
        mapped_(mappedMemory(target)),
        written_(image_.written()),
        freed_(segments.freed) {
    std::vector<Range> inUse;
    for (const Segment& segment : segments.inUse) inUse.push_back(segment.memory);
    inUse_ = RangeSet(std::move(inUse));
  }

  Reserve run() && {
    const std::vector<Address> pointers = pointersInData();
    for (const Address pointer : pointers) {
      if (mayBeCachedSegment(pointer)) cached_.push_back(pointer);
    }
    for (const Address pointer : pointers) addArenaAt(pointer);
    for (const Range range : freed_ - arenas_)
      appendVacant(reserve_.vacant, {range, Vacancy::Committed});
    for (const Address start : cached_) {
      // Among a program's own variables, such a pointer may be to memory of its own.
      const Range range = Range::sized(start, kSegmentBytes);
      if (state_.isLibrary && !arenas_.overlaps(range)) {
        appendVacant(reserve_.vacant, {range, Vacancy::Decommitted});
      }
    }
    return std::move(reserve_);
  }

 private:
  // Ascending, and each once.
  std::vector<Address> pointersInData() const {
    std::vector<Address> pointers;
    forEachPointer(image_, state_.data & written_, [&](Address /*at*/, Address value) {
      if (mayBeCachedSegment(value) || isArena(value)) pointers.push_back(value);
    });
    std::sort(pointers.begin(), pointers.end());
    pointers.erase(std::unique(pointers.begin(), pointers.end()), pointers.end());
    return pointers;
  }

  // A cached segment has been decommitted, header and all. gcore leaves out what cannot be read.
  bool mayBeCachedSegment(Address start) const {
    if (!start || !start.isAligned(kSegmentBytes) || !layout_.hasSegmentCache()) return false;
    const Range range = Range::sized(start, kSegmentBytes);
    return mapped_.contains(range) && !inUse_.overlaps(range) && !freed_.overlaps(range) &&
           image_.word(start + layout_.segment.cookie) == 0;
  }

  // An arena's record is recognised by its second bitmap, which comes straight after the first.
  bool isArena(Address record) const {
    const ArenaLayout& fields = layout_.arena;
    if (!record.isAligned(kWordBytes) || image_.extentAt(record) == nullptr) return false;
    const uint64_t words = image_.word(record + fields.bitmapWords);
    const uint64_t segments = image_.word(record + fields.segments);
    const Address start = image_.pointer(record + fields.start);
    constexpr uint64_t kMostSegments = 1024 * kGiB / kSegmentBytes;
    return segments != 0 && segments <= kMostSegments &&
           words == roundUp(segments, kWordBits) / kWordBits &&
           image_.pointer(record + fields.everUsed) == record + fields.inUse + words * kWordBytes &&
           start && start.isAligned(kSegmentBytes);
  }

  void addArenaAt(Address record) {
    constexpr uint64_t kMostArenas = 256;
    if (!isArena(record) || reserve_.arenaRecords.size() == kMostArenas) return;
    const ArenaLayout& fields = layout_.arena;
    const uint64_t segments = image_.word(record + fields.segments);
    const Range arena =
        Range::sized(image_.pointer(record + fields.start), segments * kSegmentBytes);
    if (arenas_.overlaps(arena)) return;
    arenas_ = arenas_ | RangeSet({arena});
    const bool hasOwnPage =
        record.isAligned(pageBytes_) && !state_.data.overlaps(Range::sized(record, 1));
    reserve_.arenaRecords.push_back(Range::sized(record, hasOwnPage ? pageBytes_ : fields.inUse));
    for (uint64_t i = 0; i < segments; ++i) {
      addArenaPart(record, i, Range::sized(arena.start + i * kSegmentBytes, kSegmentBytes));
    }
  }

  void addArenaPart(Address record, uint64_t index, Range part) {
    if (inUse_.overlaps(part)) {
      for (const Range rest : RangeSet({part}) - inUse_) reserve_.slack.push_back(rest);
    } else if (!isSet(image_, record + layout_.arena.inUse, index)) {
      if (mapped_.contains(part)) appendVacant(reserve_.vacant, {part, vacancyOf(record, index)});
    } else if (freed_.contains(part)) {
      appendVacant(reserve_.vacant, {part, Vacancy::Committed});
    } else if (std::binary_search(cached_.begin(), cached_.end(), part.start)) {
      appendVacant(reserve_.vacant, {part, Vacancy::Decommitted});
    } else if (mapped_.overlaps(part)) {
      reserve_.missing.push_back(part);
    }
  }

  Vacancy vacancyOf(Address record, uint64_t index) const {
    const ArenaLayout& fields = layout_.arena;
    const auto says = [&](uint64_t bitmap, bool without) {
      const Address bits = image_.pointer(record + bitmap);
      return bits ? isSet(image_, bits, index) : without;
    };
    if (!says(fields.everUsed, true)) return Vacancy::NeverUsed;
    if (fields.awaitingPurge && says(*fields.awaitingPurge, false)) return Vacancy::AwaitingPurge;
    return says(fields.committed, true) ? Vacancy::Committed : Vacancy::Decommitted;
  }

  const Image& image_;
  uint64_t pageBytes_;
  const State& state_;
  const Layout& layout_;
  RangeSet mapped_;
  RangeSet written_;
  RangeSet freed_;
  RangeSet inUse_;
  RangeSet arenas_;
  std::vector<Address> cached_;
  Reserve reserve_;
};

}  // namespace

Reserve findReserve(const Target& target, const State& state, const Segments& segments) {
  return ReserveSearch(target, state, segments).run();
}

std::vector<Vacant> vacantSpans(const Image& image, const Segment& segment, const Layout& layout) {
  const auto vacancyAt = [&](Address at) {
    const uint64_t slice = (at - segment.start) / kSliceBytes;
    if (!isSet(image, segment.start + layout.segment.commitMask, slice))
      return Vacancy::Decommitted;
    return isSet(image, segment.start + layout.segment.purgeMask, slice) ? Vacancy::AwaitingPurge
                                                                         : Vacancy::Committed;
  };
  std::vector<Vacant> spans;
  const Range masked = Range::sized(segment.start, kSegmentBytes);
  for (const Range span : segment.freeSpans) {
    if (!masked.contains(span)) {
      spans.push_back({span, Vacancy::Committed});
      continue;
    }
    for (Address at = span.start; at < span.end; at += kSliceBytes) {
      appendVacant(spans, {Range::sized(at, kSliceBytes), vacancyAt(at)});
    }
  }
  return spans;
}

}  // namespace memwalk::mimalloc
