#include "allocators/postgres/context_reader.hpp"

namespace memwalk::postgres {
namespace {

// What a context has taken from malloc at one time.
struct ContextBlock {
  Range range;
  Range carved;  // into chunks: it begins after the block's header
  size_t firstChunk = 0;
  size_t endChunk = 0;
};

struct ContextChunk {
  Range range;  // with its header
  bool isFree = false;
};

class ContextReader {
 public:
  ContextReader(Address context, Kind kind, const Layout& layout, const Image& image,
                RegionHeap& heap, RegionHeap::Owner owner)
      : context_(context),
        kind_(kind),
        layout_(layout),
        image_(image),
        heap_(heap),
        owner_(owner),
        headerBytes_(layout.chunkHeaderBytes(kind)) {}

  bool read() {
    record_ = Range::sized(context_, recordBytes());
    // The view pg_backend_memory_contexts leaves a Bump's record out of its sums, and counts its
    // first block's header.
    const Address counted = kind_ == Kind::Bump ? record_.end : context_;
    if (kind_ == Kind::Bump ? heap_.isClaimed(counted) : !heap_.claim(owner_, record_))
      return false;
    listBlocks();
    sortByAddress(blocks_);
    for (ContextBlock& block : blocks_) listChunks(block);
    if (kind_ == Kind::AllocSet) markFreeInSet();
    checkTotal();

    bool isRecordAdded = kind_ == Kind::Bump;
    for (const ContextBlock& block : blocks_) {
      const bool followsRecord = block.range.start == record_.end;
      add(block, followsRecord ? counted : block.range.start);
      isRecordAdded |= followsRecord;
    }
    if (!isRecordAdded) heap_.addUsed(owner_, {&record_, 1});
    if (!heap_.isClaimed(counted)) return false;
    heap_[owner_].records.push_back(counted);
    return true;
  }

 private:
  uint64_t number(Address at) const { return image_.integer(at, 4).value_or(0); }
  // The field at `position` among the sizes with which a Slab begins.
  uint64_t slabSize(uint64_t position) const {
    const Address sizes = context_ + kCommonBytes;
    return layout_.hasNarrowFields ? number(sizes + 4 * position)
                                   : image_.word(sizes + 8 * position);
  }

  uint64_t recordBytes() const {
    switch (kind_) {
      case Kind::AllocSet: return layout_.allocSetBytes();
      case Kind::Bump: return 112;
      case Kind::Generation:
        if (layout_.hasNarrowFields) return 128;
        // 15 added five fields. In 14 the list of blocks is where the third of them now is.
        return image_.pointer(image_.pointer(context_ + 104)) == context_ + 96 ? 112 : 152;
      case Kind::Slab: break;
    }
    if (!layout_.hasPackedHeaders) return std::clamp<uint64_t>(slabSize(3), 128, 16 * kMiB);
    return layout_.hasNarrowFields ? 176 : 192;
  }

  // One report is enough for a context: the rest would only follow from it.
  void fail(Address place, const char* subject, Damage::Kind kind = Damage::Kind::BadRecord,
            Range suspect = {}) {
    if (!std::exchange(isDamaged_, true)) heap_.reportDamage(owner_, place, subject, kind, suspect);
  }

  bool addBlock(Range range, Range carved) {
    if (carved.start < range.start || carved.end < carved.start || range.end < carved.end ||
        !heap_.claim(owner_, range)) {
      fail(range.start, "the header of a block");
      return false;
    }
    blocks_.push_back({range, carved});
    return true;
  }

  // Most blocks' headers end with the first free byte and the block's end.
  bool addBlockWithEnds(Address block, uint64_t headerBytes) {
    const Address first = block + headerBytes;
    return addBlock({block, image_.pointer(first - 8)}, {first, image_.pointer(first - 16)});
  }

  // Calls `add` with each node of a ring, until it gives false.
  void followRing(Address head, auto add) {
    for (Address last = head, node = image_.pointer(head + 8); node != head;
         last = std::exchange(node, image_.pointer(node + 8))) {
      if (image_.pointer(node) != last) return fail(last, "the list of blocks");
      if (!add(node)) return;
    }
  }

  void listBlocks() {
    if (kind_ == Kind::Slab) return listSlabBlocks();
    if (kind_ != Kind::AllocSet) {
      const uint64_t headerBytes = kind_ == Kind::Bump ? 32 : layout_.hasPackedHeaders ? 56 : 48;
      return followRing(record_.end - 16,
                        [&](Address block) { return addBlockWithEnds(block, headerBytes); });
    }
    for (Address block = image_.pointer(context_ + kSetBlocks); block;
         block = image_.pointer(block + 16)) {
      if (image_.pointer(block) != context_) return fail(block, "the header of a block");
      if (!addBlockWithEnds(block, kSetBlockBytes)) return;
    }
  }

  // A Slab's record ends with rings of blocks, by how full they are.
  void listSlabBlocks() {
    const bool isPacked = layout_.hasPackedHeaders;
    const uint64_t chunkBytes = slabSize(1);
    const uint64_t blockBytes = slabSize(2);
    const uint64_t headerBytes = isPacked ? 48 : 24;
    if (chunkBytes < headerBytes_ + 8 || chunkBytes % 8 != 0 || blockBytes < headerBytes)
      return fail(context_, "the record of a context");
    const auto addRing = [&](Address head, bool isRead) {
      followRing(head, [&](Address node) {
        const Range block = Range::sized(node - (isPacked ? 32 : 0), blockBytes);
        const Address first = block.start + headerBytes;
        if (!isRead) return addBlock(block, {block.end, block.end});
        const Address end = first + (blockBytes - headerBytes) / chunkBytes * chunkBytes;
        return addBlock(block, {first, isPacked ? image_.pointer(block.start + 24) : end});
      });
    };
    // The view counts the few empty blocks that a Slab keeps for reuse as used.
    if (isPacked) addRing(record_.end - 72, false);
    for (Address head = isPacked ? record_.end - 48 : context_ + 128;
         head + 16 <= record_.end && !isDamaged_; head += 16)
      addRing(head, true);
  }

  std::optional<uint64_t> payloadBytes(const ContextBlock& block, Address chunk) const {
    if (block.carved.end - chunk < headerBytes_) return std::nullopt;
    const uint64_t room = block.carved.end - chunk - headerBytes_;
    if (kind_ == Kind::Bump) return room;  // its chunks have no headers to tell them apart by
    if (kind_ != Kind::Slab)
      return layout_.payloadBytes(kind_, block.range.start, chunk, room, image_);
    const uint64_t bytes = slabSize(1) - headerBytes_;
    const bool isBlank = image_.word(chunk) == 0 && image_.word(chunk + headerBytes_) == 0;
    return bytes <= room && !isBlank ? std::optional(bytes) : std::nullopt;
  }

  void listChunks(ContextBlock& block) {
    block.firstChunk = chunks_.size();
    for (Address chunk = block.carved.start; chunk < block.carved.end;
         chunk = chunks_.back().range.end) {
      const std::optional<uint64_t> bytes = payloadBytes(block, chunk);
      if (!bytes) {
        fail(chunk, "the header of a chunk", Damage::Kind::BrokenHeader,
             chunk == block.carved.start ? Range() : payloadOf(chunks_.back()));
        heap_.addUnread(owner_, {chunk, block.range.end});
        unreadBytes_ += block.range.end - chunk;
        block.range.end = block.carved.end = chunk;
        break;
      }
      chunks_.push_back({Range::sized(chunk, headerBytes_ + *bytes)});
    }
    block.endChunk = chunks_.size();
    if (kind_ == Kind::Slab && block.carved.start != block.range.end) markFreeInSlab(block);
  }

  Range payloadOf(const ContextChunk& chunk) const {
    return {chunk.range.start + headerBytes_, chunk.range.end};
  }

  // `next` gives the chunk that follows another on the list, or null.
  void markFree(Address chunk, auto next) {
    for (Range last; chunk; chunk = next(chunk)) {
      const auto found = std::ranges::lower_bound(
          chunks_, chunk, {}, [](const ContextChunk& each) { return each.range.start; });
      if (found == chunks_.end() || found->range.start != chunk) {
        return fail(last.start ? last.start : context_, "a link of a free list",
                    Damage::Kind::BrokenLink, last);
      }
      last = payloadOf(*found);
      if (std::exchange(found->isFree, true))
        return fail(last.start, "a second free", Damage::Kind::DoubleFree, last);
    }
  }

  // The link is the second word of a chunk: in its header before 16, and in its payload since.
  void markFreeFrom(Address head) {
    markFree(image_.pointer(head), [&](Address chunk) { return image_.pointer(chunk + 8); });
  }

  void markFreeInSet() {
    for (uint64_t list = 0; list < kSetFreeListCount; ++list)
      markFreeFrom(context_ + kSetFreeLists + 8 * list);
  }

  void markFreeInSlab(const ContextBlock& block) {
    if (layout_.hasPackedHeaders) return markFreeFrom(block.range.start + 16);
    const auto chunkNumberedAt = [&](Address link) {
      const uint64_t position = number(link);
      return position == block.endChunk - block.firstChunk
                 ? Address()
                 : block.carved.start + position * slabSize(1);
    };
    markFree(chunkNumberedAt(block.range.start + 20),
             [&](Address chunk) { return chunkNumberedAt(chunk + headerBytes_); });
  }

  // Some kinds count their own record, and some do not.
  void checkTotal() {
    uint64_t bytes = unreadBytes_;
    for (const ContextBlock& block : blocks_) bytes += block.range.size();
    const uint64_t stated = image_.word(context_ + kAllocatedBytes);
    if (stated != bytes && stated != bytes + record_.size())
      fail(context_, "the total of a context", Damage::Kind::WrongTotal);
  }

  // What is left at the end of a Slab's block, and is too small for a chunk, counts as used.
  uint64_t wasteIn(const ContextBlock& block) const {
    return kind_ == Kind::Slab ? (block.range.end - block.carved.end) % slabSize(1) : 0;
  }

  // The view counts headers as used, and a block has to start where the program points. So a chunk
  // goes from its payload to the next one's, and the last has its header counted with the block's.
  void add(const ContextBlock& block, Address start) {
    const Range rest{block.carved.end, block.range.end - wasteIn(block)};
    const uint64_t shift = block.carved.empty() ? 0 : headerBytes_;
    const auto shifted = [&](Range range) {
      return Range{range.start + shift, range.end + shift}.clippedTo({start, rest.end});
    };
    used_.assign(1, {start, block.carved.start});
    for (size_t i = block.firstChunk; i < block.endChunk; ++i) {
      const Range chunk = chunks_[i].range;
      const Range place = shifted(chunk);
      if (chunks_[i].isFree) {
        heap_.addFree(owner_, kFreedChunks, place, chunk.size());
        continue;
      }
      if (!place.empty()) used_.push_back(place);
      used_.front().end += chunk.size() - place.size();
    }
    if (rest.end < block.range.end) used_.push_back({rest.end, block.range.end});
    heap_.addUsed(owner_, used_);
    heap_.addFree(owner_, kBlockEnds, shifted(rest), rest.size());
  }

  Address context_;
  Kind kind_;
  const Layout& layout_;
  const Image& image_;
  RegionHeap& heap_;
  RegionHeap::Owner owner_;
  uint64_t headerBytes_;  // of a chunk
  Range record_;
  std::vector<ContextBlock> blocks_;
  std::vector<ContextChunk> chunks_;  // in order
  std::vector<Range> used_;
  uint64_t unreadBytes_ = 0;
  bool isDamaged_ = false;
};

}  // namespace

bool readContext(Address context, const Layout& layout, const Image& image, RegionHeap& heap,
                 RegionHeap::Owner owner) {
  const std::optional<Kind> kind = layout.kindOf(context, image);
  return kind && ContextReader(context, *kind, layout, image, heap, owner).read();
}

}  // namespace memwalk::postgres
