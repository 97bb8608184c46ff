#include "allocators/boehm/blocks.hpp"

#include <bit>
#include <map>

#include "target/arch.hpp"

namespace memwalk::boehm {
namespace {

constexpr uint64_t kAddressSpace = Arch::kAddressMask + 1;

// A header's fields, without its marks.
class Header {
 public:
  Header(const Image& image, const Layout& layout, Address at)
      : image_(image), layout_(layout), at_(at) {
    known_ = at.isAligned(kWordBytes) && image.read(at, fields_);
  }

  bool isFree() const {
    constexpr uint64_t kInvalidOffset = 0xff;
    const uint64_t size = get(layout_.header.size);
    if (!known_ || size == 0 || size % kBlockBytes != 0 || size >= kAddressSpace) return false;
    return layout_.header.hasMarkBytes
               ? (get(layout_.header.flags, 1) & IsFree) != 0
               : image_.integer({get(layout_.header.map)}, 1) == kInvalidOffset;
  }

  std::optional<HeapBlock> describe(Address start) const {
    const HeaderLayout& at = layout_.header;
    const uint64_t size = get(at.size);
    if (isFree()) {
      return HeapBlock{.range = Range::sized(start, size),
                       .header = at_,
                       .unmapped = (get(at.flags, 1) & WasUnmapped) != 0};
    }
    if (!known_ || size == 0 || size >= kAddressSpace) return std::nullopt;
    const HeapBlock block{.range = Range::sized(start, roundUp(size * at.sizeUnit, kBlockBytes)),
                          .header = at_,
                          .objectBytes = size * at.sizeUnit,
                          .sweptIn = static_cast<uint16_t>(get(at.sweptIn, 2)),
                          .kind = static_cast<uint8_t>(get(at.kind, 1)),
                          .pointerFree = get(at.descriptor) == 0};
    return isSound(block) ? std::optional(block) : std::nullopt;
  }

 private:
  uint64_t get(uint64_t offset, unsigned width = kWordBytes) const {
    return field(fields_, offset, width);
  }

  bool isSound(const HeapBlock& block) const {
    const uint64_t granule = layout_.kind.granuleBytes;
    if (!block.isLarge() && block.objectBytes % granule != 0) return false;
    if (block.isLarge() && !isMapped(block.range)) return false;
    if (!layout_.header.hasMarkBytes) return true;
    const uint64_t end = block.isLarge() ? kBlockBytes : block.objects() * block.objectBytes;
    return image_.integer(at_ + layout_.header.marks + end / granule, 1) == 1;
  }

  // A core may lack an object's bytes, but then it has a gap for them.
  bool isMapped(Range range) const {
    const Range last{range.end - 1, range.end};
    return image_.knows(last) ||
           std::any_of(image_.gaps().begin(), image_.gaps().end(),
                       [&](const Gap& gap) { return gap.range.contains(last); });
  }

  const Image& image_;
  const Layout& layout_;
  Address at_;
  std::array<std::byte, kHeader8.marks> fields_{};
  bool known_;
};

// By the first address that each covers.
std::map<Address, Address> findBottomIndices(const Image& image, Address topIndex, Address allNils,
                                             std::vector<Address>& bad) {
  std::map<Address, Address> indices;
  for (uint64_t slot = 0; slot < kTopSlots; ++slot) {
    Address index = image.pointer(topIndex + slot * kWordBytes);
    for (; index && index != allNils; index = image.pointer(index + BottomIndex::kHashLink)) {
      const Address covered{image.word(index + BottomIndex::kKey) * BottomIndex::kCoveredBytes};
      if (topSlotOf(image, index) != slot || !indices.emplace(covered, index).second) {
        bad.push_back(index);
        break;
      }
    }
  }
  return indices;
}

void addBlock(const Header& header, Address start, BlockTable& table) {
  // If two blocks overlap, the first has the wrong size, since the index confirms where both start.
  if (!table.blocks.empty() && table.blocks.back().range.end > start) {
    table.badBlocks.push_back(table.blocks.back().range.start);
    table.blocks.pop_back();
  }
  if (const std::optional<HeapBlock> block = header.describe(start)) {
    table.blocks.push_back(*block);
  } else {
    table.badBlocks.push_back(start);
  }
}

}  // namespace

std::optional<uint64_t> topSlotOf(const Image& image, Address index) {
  const uint64_t key = image.word(index + BottomIndex::kKey);
  if (key >= kAddressSpace / BottomIndex::kCoveredBytes ||
      !image.knows(Range::sized(index, BottomIndex::kBytes))) {
    return std::nullopt;
  }
  return key % kTopSlots;
}

BlockTable readBlocks(const Image& image, const Layout& layout, Address topIndex, Address allNils) {
  BlockTable table;
  for (const auto& [covered, index] :
       findBottomIndices(image, topIndex, allNils, table.badIndices)) {
    table.bottomIndices.push_back(index);
    std::array<Address, BottomIndex::kEntries> headers;
    image.read(index, std::as_writable_bytes(std::span(headers)));
    for (uint64_t i = 0; i < headers.size(); ++i) {
      // A small number leads back to the start of a large object.
      if (headers[i].value < kBlockBytes) continue;
      addBlock(Header(image, layout, headers[i]), covered + i * kBlockBytes, table);
    }
  }
  std::vector<Range> ranges;
  ranges.reserve(table.blocks.size());
  for (const HeapBlock& block : table.blocks) ranges.push_back(block.range);
  table.memory = RangeSet(std::move(ranges));
  return table;
}

bool isHeaderOfFreeBlock(const Image& image, const Layout& layout, Address header) {
  return Header(image, layout, header).isFree();
}

Marks::Marks(const Image& image, const Layout& layout, const HeapBlock& block)
    : granuleShift_(static_cast<unsigned>(std::countr_zero(layout.kind.granuleBytes))),
      areBytes_(layout.header.hasMarkBytes) {
  image.read(
      block.header + layout.header.marks,
      std::as_writable_bytes(std::span(marks_)).first(layout.header.bytes - layout.header.marks));
}

}  // namespace memwalk::boehm
