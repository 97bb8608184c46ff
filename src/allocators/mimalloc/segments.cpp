#include "allocators/mimalloc/segments.hpp"

#include <bit>

namespace memwalk::mimalloc {
namespace {

uint64_t leadBytes(Lead lead, uint64_t blockBytes) {
  if (lead == Lead::Fixed) {
    constexpr uint64_t kFixedLead = 384;
    return blockBytes <= kKiB ? kFixedLead : 0;
  }
  constexpr uint64_t kMostForThreeBlocks = 64;
  constexpr uint64_t kMostForOneBlock = 512;
  if (blockBytes <= kMostForThreeBlocks) return 3 * blockBytes;
  return blockBytes <= kMostForOneBlock ? blockBytes : 0;
}

Page decodePage(Bytes record, Range span, const Layout& layout) {
  constexpr uint64_t kSaturatedSize = 2 * kGiB;  // where the field has 32 bits
  const PageLayout& fields = layout.page;
  const auto pointer = [&](uint64_t offset) { return Address{field(record, offset, kWordBytes)}; };
  uint64_t blockBytes = valueOf(record, fields.blockBytes);
  if (blockBytes == kSaturatedSize) blockBytes = span.size();
  return {.firstBlock = fields.firstBlock ? pointer(*fields.firstBlock)
                                          : span.start + leadBytes(layout.lead, blockBytes),
          .blockBytes = blockBytes,
          .slots = valueOf(record, PageLayout::kSlots),
          .carved = valueOf(record, PageLayout::kCarved),
          .used = valueOf(record, fields.used),
          .heap = pointer(fields.heap),
          .freeList = pointer(PageLayout::kFreeList),
          .localList = pointer(fields.localList),
          .remoteList = pointer(fields.remoteList).alignedDown(PageLayout::kRemoteListFlags + 1),
          .hasAlignedBlocks =
              (valueOf(record, PageLayout::kFlags) & PageLayout::kHasAlignedBlocks) != 0};
}

// A free span, or a page that has only just been made of one.
bool isVacant(const Page& page) { return page.carved == 0 && page.used == 0 && !page.freeList; }

// As mimalloc rounds up what it asks of the kernel, for the sizes that a segment may have.
uint64_t mappedBytes(uint64_t bytes) {
  return roundUp(bytes, bytes < kSegmentBytes ? kMiB : 4 * kMiB);
}

class SegmentReader {
 public:
  SegmentReader(const Image& image, const Layout& layout, Address start)
      : image_(image), layout_(layout), fields_(layout.segment), start_(start) {}

  bool isHuge() const { return word(fields_.isHuge) == 1; }
  bool isFreed() const { return word(fields_.pagesInUse) == 0 && word(fields_.owner) == 0; }

  // A secure build keeps the last slice for a guard page, and fails here.
  bool hasSoundHeader() const {
    const uint64_t slices = word(fields_.slices);
    const bool hasSoundSize = isHuge() ? slices > 1 && slicesInSpanAt(1) == slices - 1
                                       : slices == kSegmentSlices && word(fields_.isHuge) == 0;
    const bool hasSoundStart = fields_.hasOrigin
                                   ? word(SegmentLayout::kBytesField) == slices * kSliceBytes
                                   : std::has_single_bit(word(SegmentLayout::kAlignment)) &&
                                         word(SegmentLayout::kAlignment) >= kSegmentBytes;
    return hasSoundSize && hasSoundStart && word(fields_.headerSlices) == 1 &&
           word(fields_.records) == std::min(slices, kSegmentSlices);
  }

  Segment read() const {
    Segment segment{
        .start = start_, .owner = {word(fields_.owner)}, .pagesInUse = word(fields_.pagesInUse)};
    if (!hasSoundHeader()) {
      segment.memory = Range::sized(start_, kSliceBytes);  // the rest is of unknown size
      segment.badRecords.push_back({start_, segment.memory});
      return segment;
    }
    const Range whole = Range::sized(start_, word(fields_.slices) * kSliceBytes);
    segment.memory = memoryAround(whole);
    for (Address at = start_ + kSliceBytes; at < whole.end;)
      at = readSpan({at, whole.end}, segment);
    return segment;
  }

 private:
  uint64_t word(uint64_t offset) const { return image_.word(start_ + offset); }

  Address recordOf(uint64_t slice) const {
    return start_ + fields_.firstRecord + slice * layout_.page.bytes;
  }
  std::optional<uint64_t> slicesInSpanAt(uint64_t slice) const {
    return image_.integer(recordOf(slice) + PageLayout::kSlices.offset, PageLayout::kSlices.bytes);
  }

  // A block aligned to more than a segment has its header one segment's length before it.
  Range memoryAround(Range whole) const {
    if (!isHuge()) return whole;
    uint64_t before = 0;
    if (!fields_.hasOrigin) {
      if (word(SegmentLayout::kAlignedOffset) == kSegmentBytes) {
        before = word(SegmentLayout::kAlignment) - kSegmentBytes;
      }
    } else if (image_.integer(start_ + Origin::kKind, Origin::kKindBytes) == Origin::kFromKernel) {
      before = start_ - Address{word(Origin::kBase)};
    }
    const uint64_t alignment = before + kSegmentBytes;
    if (!std::has_single_bit(alignment) || !(start_ + kSegmentBytes).isAligned(alignment))
      before = 0;
    return Range::sized(start_ - before, mappedBytes(before + whole.size()));
  }

  // Reads the first span of `rest`, and returns where it ends.
  Address readSpan(Range rest, Segment& segment) const {
    const Address at = recordOf((rest.start - start_) / kSliceBytes);
    std::array<std::byte, kPage214.bytes> record{};
    image_.read(at, record);
    const Range span = Range::sized(rest.start, valueOf(record, PageLayout::kSlices) * kSliceBytes);
    if (span.empty() || !rest.contains(span)) {
      segment.badRecords.push_back({at, rest});
      return rest.end;
    }
    const Page page = decodePage(record, span, layout_);
    if (isVacant(page)) {
      segment.freeSpans.push_back(span);
    } else if (isSoundPage(page, span, image_)) {
      segment.pages.push_back(page);
    } else {
      segment.badRecords.push_back({at, span});
    }
    return span.end;
  }

  const Image& image_;
  const Layout& layout_;
  const SegmentLayout& fields_;
  Address start_;
};

Segments readAs(const Layout& layout, const Image& image, const State& state,
                std::span<const Address> headers) {
  Segments segments{.layout = &layout};
  Address end;
  for (const Address start : headers) {
    // A huge block may have been laid over the header of a freed segment.
    if (start < end || image.word(start + layout.segment.cookie) != (state.cookie ^ start.value)) {
      continue;
    }
    const SegmentReader reader(image, layout, start);
    if (!reader.hasSoundHeader() || !reader.isFreed()) {
      Segment& segment = segments.inUse.emplace_back(reader.read());
      segment.memory.start = std::max(segment.memory.start, end);
      end = segment.memory.end;
    } else if (!reader.isHuge()) {
      end = segments.freed.emplace_back(Range::sized(start, kSegmentBytes)).end;
    }
  }
  return segments;
}

// How many more records make sense than do not.
int64_t fitOf(const Segments& segments) {
  int64_t fit = std::ssize(segments.freed);
  for (const Segment& segment : segments.inUse) {
    fit += std::ssize(segment.pages) - std::ssize(segment.badRecords);
  }
  return fit;
}

bool placeBlocksAlike(const Segments& a, const Segments& b) {
  return std::ranges::equal(a.inUse, b.inUse, [](const Segment& one, const Segment& other) {
    return std::ranges::equal(one.pages, other.pages, {}, &Page::firstBlock, &Page::firstBlock);
  });
}

}  // namespace

std::vector<Address> findSegmentHeaders(const Image& image, const State& state) {
  constexpr uint64_t kHeadBytes = 512;
  std::vector<Address> headers;
  for (const Extent& extent : image.extentsIn(kAllAddresses)) {
    for (Address at = extent.range.start.alignedUp(kSegmentBytes); extent.range.contains(at);
         at += kSegmentBytes) {
      bool bearsCookie = false;
      forEachWord(extent.bytes(Range::sized(at, kHeadBytes)), kWordBytes,
                  [&](size_t /*offset*/, uint64_t word) {
                    bearsCookie = bearsCookie || word == (state.cookie ^ at.value);
                  });
      if (bearsCookie) headers.push_back(at);
    }
  }
  return headers;
}

std::optional<Segments> readSegments(const Image& image, const State& state,
                                     std::span<const Address> headers) {
  std::optional<Segments> best;
  int64_t bestFit = 0;
  bool isAmbiguous = false;
  for (const Layout& layout : kLayouts) {
    if (layout.heap != state.heapLayout) continue;
    Segments segments = readAs(layout, image, state, headers);
    const int64_t fit = fitOf(segments);
    if (fit > bestFit) {
      best = std::move(segments);
      bestFit = fit;
      isAmbiguous = false;
    } else if (best && fit == bestFit) {
      isAmbiguous = isAmbiguous || !placeBlocksAlike(*best, segments);
    }
  }
  if (isAmbiguous) best.reset();
  return best;
}

}  // namespace memwalk::mimalloc
