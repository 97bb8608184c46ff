#include "allocators/tcmalloc/page_map.hpp"

#include <array>
#include <set>

#include "allocators/mapped_memory.hpp"

namespace memwalk::tcmalloc {
namespace {

class PageMapReader {
 public:
  PageMapReader(const Target& target, const State& state, std::span<const SizeClass> classes)
      : image_(*target.image),
        root_(state.pageHeap.start + PageHeap::kMapRoot),
        classes_(classes),
        mapped_(mappedMemory(target)) {}

  PageMapContents run() && {
    for (uint64_t offset = 0; offset < PageMap::kRootBytes; offset += kWordBytes) {
      const Address leaf = image_.pointer(root_ + offset);
      if (!leaf) continue;
      if (admitLeaf(leaf)) {
        readLeaf(leaf, offset / kWordBytes * PageMap::kLeafPages);
      } else {
        contents_.badLeaves.push_back(root_ + offset);
      }
    }
    contents_.leaves.assign(leaves_.begin(), leaves_.end());
    return std::move(contents_);
  }

 private:
  // As leaves may not overlap, no byte of the image is read twice.
  bool admitLeaf(Address leaf) {
    const Range range = Range::sized(leaf, PageMap::kLeafBytes);
    if (!leaf.isAligned(kWordBytes) || !image_.knows(range)) return false;
    const auto next = leaves_.lower_bound(leaf);
    if (next != leaves_.end() && *next < range.end) return false;
    if (next != leaves_.begin() && *std::prev(next) + PageMap::kLeafBytes > leaf) return false;
    leaves_.insert(next, leaf);
    return true;
  }

  void readLeaf(Address leaf, uint64_t firstPage) {
    const Range slots = Range::sized(leaf, PageMap::kLeafBytes);
    for (const Extent& extent : image_.extentsIn(slots)) {
      const uint64_t first = firstPage + (std::max(leaf, extent.range.start) - leaf) / kWordBytes;
      forEachWord(extent.bytes(slots), kWordBytes, [&](size_t offset, uint64_t record) {
        const Address page{(first + offset / kWordBytes) * kHeapPageBytes};
        if (record != 0 && page >= reached_) addPage(page, {record});
      });
    }
  }

  void addPage(Address start, Address record) {
    const Range page = Range::sized(start, kHeapPageBytes);
    std::vector<Range>& orphans = contents_.orphans;
    if (const std::optional<PageSpan> span = spanAt(start, record)) {
      contents_.spans.push_back(*span);
      reached_ = span->range.end;
    } else if (!mapped_.contains(page)) {
      return;  // the totals will show it, if it is a loss
    } else if (!orphans.empty() && orphans.back().end == start) {
      orphans.back().end = page.end;
    } else {
      orphans.push_back(page);
    }
  }

  Address recordOf(Address address) const {
    const uint64_t page = address.value / kHeapPageBytes;
    const Address leaf = image_.pointer(root_ + page / PageMap::kLeafPages * kWordBytes);
    return image_.pointer(leaf + page % PageMap::kLeafPages * kWordBytes);
  }

  std::optional<PageSpan> spanAt(Address start, Address record) const {
    constexpr uint64_t kMostPages = PageMap::kRootBytes / kWordBytes * PageMap::kLeafPages;
    std::array<std::byte, SpanRecord::kBytes> bytes{};
    image_.read(record, bytes);
    const uint64_t pages = field(bytes, SpanRecord::kPages, kWordBytes);
    if (field(bytes, SpanRecord::kFirstPage, kWordBytes) != start.value / kHeapPageBytes ||
        pages == 0 || pages > kMostPages) {
      return std::nullopt;
    }
    const PageSpan span{
        .range = Range::sized(start, pages * kHeapPageBytes),
        .record = record,
        .freeList = {field(bytes, SpanRecord::kFreeList, kWordBytes)},
        .blocksOut = load<uint16_t>(&bytes[SpanRecord::kBlocksOut]),
        .sizeClass = load<uint8_t>(&bytes[SpanRecord::kSizeClass]),
        .location = Location(field(bytes, SpanRecord::kLocation, 1) & SpanRecord::kLocationMask)};
    return isSound(span) ? std::optional(span) : std::nullopt;
  }

  bool isSound(const PageSpan& span) const {
    if (span.location > Location::Returned || span.sizeClass >= classes_.size() ||
        recordOf(span.range.end - 1) != span.record || !mapped_.contains(span.range)) {
      return false;
    }
    const SizeClass& sizeClass = classes_[span.sizeClass];
    return span.sizeClass == 0 || (span.location == Location::InUse &&
                                   span.range.size() == sizeClass.spanPages * kHeapPageBytes &&
                                   span.blocksOut <= sizeClass.spanBlocks());
  }

  const Image& image_;
  Address root_;
  std::span<const SizeClass> classes_;
  RangeSet mapped_;
  std::set<Address> leaves_;
  Address reached_;  // the end of the last span
  PageMapContents contents_;
};

}  // namespace

PageMapContents readPageMap(const Target& target, const State& state,
                            std::span<const SizeClass> classes) {
  return PageMapReader(target, state, classes).run();
}

}  // namespace memwalk::tcmalloc
