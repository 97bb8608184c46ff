#include "allocators/glibc/broken_list.hpp"

#include "allocators/glibc/damage.hpp"

namespace memwalk::glibc {
namespace {

class ListExaminer {
 public:
  ListExaminer(FreeListReader& reader, const BrokenList& broken)
      : reader_(reader), image_(reader.image()), layout_(reader.layout()), broken_(broken) {}

  Damage examine() const {
    Damage damage = broken_.list == Tcache || broken_.list == Fast ? ofSingleLinks() : ofBin();
    if (damage.suspect && damage.suspectBytes == 0 && mayBeBlock(damage.suspect))
      damage.suspectBytes = layout_.usable(reader_.chunkBytes(damage.suspect));
    return damage;
  }

 private:
  Damage damage(LinkTarget target) const {
    return brokenList(broken_.name, broken_.from, broken_.to, target);
  }
  Damage withSuspect(Address suspect, LinkTarget target) const {
    Damage found = damage(target);
    found.suspect = suspect;
    return found;
  }

  bool mayBeBlock(Address block) const {
    return reader_.zoneOf(block) && block.isAligned(layout_.alignment) &&
           reader_.chunkBytes(block) >= layout_.smallestChunk();
  }
  // Empty unless a used block covers `address`.
  Range usedBlockAt(Address address) const {
    const Span* span = reader_.spans().find(address);
    return span != nullptr && span->blocks.isCovered(address) ? span->blocks.blockAt(address)
                                                              : Range();
  }
  // A fastbin's links point at chunks, and a tcache's at blocks.
  Address blockAfter(Address block) const {
    const Address link = broken_.links.follow(image_, block);
    return link && broken_.list == Fast ? link + layout_.header() : link;
  }

  // malloc hands out a block without checking its link, which then heads the list. The block still
  // has that link, unless the program has written there again.
  std::vector<Address> usedBlocksWithSameLink() const {
    std::vector<Address> found;
    for (const Span& span : reader_.spans().spans()) {
      span.blocks.forEachBlock([&](Range block) {
        if (block.size() - layout_.usable(broken_.chunkBytes) <= layout_.alignment &&
            blockAfter(block.start) == broken_.to)
          found.push_back(block.start);
      });
    }
    return found;
  }

  // Whether chunks lie end to end from `block` to the end of `cover`.
  bool leadsToEnd(Address block, Range cover) const {
    while (block < cover.end && reader_.chunkBytes(block) - layout_.smallestChunk() <= cover.size())
      block += reader_.chunkBytes(block);
    return block == cover.end + layout_.word;
  }

  // A free chunk may be several blocks that have merged. The last still has its own header.
  Address lastMergedInto(Address block) const {
    const Address end = block + reader_.chunkBytes(block);
    Address part = end - layout_.smallestChunk();
    while (part > block && reader_.chunkBytes(part) != end - part) part = part - layout_.alignment;
    return part;
  }

  Damage ofSingleLinks() const {
    const Address to = broken_.to;
    if (!mayBeBlock(to)) {
      const LinkTarget target =
          reader_.zoneOf(to) ? LinkTarget::ElsewhereInHeap : LinkTarget::Elsewhere;
      if (broken_.from) return damage(target);
      const std::vector<Address> takers = usedBlocksWithSameLink();
      return withSuspect(takers.size() == 1 ? takers.front() : Address(), target);
    }
    const bool hasSize = broken_.chunkBytes == 0 || reader_.chunkBytes(to) == broken_.chunkBytes;
    const Range cover = usedBlockAt(to);
    if (cover.empty()) return damage(hasSize ? LinkTarget::FreeBlock : LinkTarget::ElsewhereInHeap);

    // If the list goes on from there, the link is right, and a header has the wrong size.
    const Address next = blockAfter(to);
    const bool goesOn = next ? mayBeBlock(next) && reader_.chunkBytes(next) == broken_.chunkBytes
                             : broken_.links.mangled;
    if (goesOn && hasSize != (cover.start == to)) {
      if (hasSize && !leadsToEnd(to, cover)) return listedInsideBlock(broken_.name, to, cover);
      const Address chunk = cover.start - layout_.header();
      return wrongSizeOnList(broken_.name, chunk, cover, usedBlockAt(chunk - 1));
    }
    return damage(cover.start == to ? LinkTarget::Elsewhere : LinkTarget::ElsewhereInHeap);
  }

  Damage ofBin() const {
    const Address to = broken_.to;
    if (!mayBeBlock(to))
      return damage(reader_.zoneOf(to) ? LinkTarget::ElsewhereInHeap : LinkTarget::Elsewhere);
    const Address chunk = to - layout_.header();
    const Address next = chunk + reader_.chunkBytes(to);
    const bool isFree = reader_.zoneOf(next) &&
                        (image_.word(next + layout_.word) & kPreviousInUse) == 0 &&
                        (reader_.isUsed(to) || image_.word(next) == next - chunk);
    const Address back = image_.pointer(to + layout_.word) + layout_.header();
    const bool leadsBack = image_.pointer(back) == chunk;
    const bool isOfThisList = broken_.from ? back == broken_.from : !reader_.zoneOf(back);
    if (isFree && !leadsBack) return damage(LinkTarget::OverwrittenBlock);
    // Its links are sound, so it is its last word that is overwritten.
    if (isFree && isOfThisList)
      return withSuspect(lastMergedInto(to), LinkTarget::OverwrittenBlock);
    // Links that agree with each other are not what was overwritten.
    return withSuspect(leadsBack && isOfThisList ? Address() : broken_.from,
                       LinkTarget::ElsewhereInHeap);
  }

  FreeListReader& reader_;
  const Image& image_;
  const Layout& layout_;
  const BrokenList& broken_;
};

}  // namespace

void reportBrokenList(FreeListReader& reader, const BrokenList& broken) {
  if (!reader.leadsIntoMissingMemory(broken.from))
    reader.reportListDamage(ListExaminer(reader, broken).examine());
}

}  // namespace memwalk::glibc
