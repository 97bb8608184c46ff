#include "allocators/glibc/free_list_reader.hpp"

#include "base/cpu.hpp"
#include "base/error.hpp"

namespace memwalk::glibc {

FreeListReader::FreeListReader(const Image& image, const Layout& layout, const WalkOptions& options,
                               SpanTable& spans, HeapFacts& facts)
    : image_(image),
      layout_(layout),
      options_(options),
      spans_(spans),
      facts_(facts),
      unread_(facts.unread),
      unwalkedSteps_(unread_.bytes() / layout.smallestChunk()) {}

std::optional<uint32_t> FreeListReader::zoneOf(Address block) const {
  const Span* span = spans_.find(block);
  if (span == nullptr || (!unread_.empty() && unread_.overlaps(Range::sized(block, 1))))
    return std::nullopt;
  return span->zone;
}

void FreeListReader::prefetch(Address block) const {
  image_.prefetch(block - layout_.word);
  image_.prefetch(block);
  if (const Span* span = spans_.find(block)) prefetchLine(&span->blocks.cellOf(block));
}

FreeListReader::Removal FreeListReader::removeUsed(Address block, uint64_t size) {
  Span* span = spans_.find(block);
  if (span == nullptr || !span->blocks.isStart(block)) {
    return mayFollowUnwalked(block) ? Removal::Unwalked : Removal::Refused;
  }
  const uint64_t actual = chunkBytes(block);
  if (size != 0 && actual != size) return Removal::Refused;
  span->blocks.remove(block, layout_.usable(actual));
  return Removal::Removed;
}

bool FreeListReader::mayFollowUnwalked(Address block) {
  if (unwalkedSteps_ == 0 || !unread_.overlaps(Range::sized(block, 1))) return false;
  --unwalkedSteps_;
  return true;
}

void FreeListReader::count(Address block, uint64_t size, uint32_t zone, List list, FreeBin& bin) {
  bin.add(layout_.usable(size));
  if (list == Tcache) cachedChunks_.push_back(Range::sized(block - layout_.header(), size));
  if (options_.listFreeBlocks) {
    facts_.freeBlocks.push_back({Range::sized(block, layout_.usable(size)), zone, list});
  }
}

void FreeListReader::addBin(uint32_t zone, List list, const FreeBin& bin) {
  if (bin.tally.blocks != 0) facts_.zones[zone].freeLists[list].bins.push_back(bin);
}

bool FreeListReader::leadsIntoMissingMemory(Address block) const {
  return block && !image_.knows(Range::sized(block, layout_.header())) && !facts_.caveats.complete;
}

void FreeListReader::reportListDamage(Damage damage) {
  if (const std::optional<uint32_t> home = zoneOf(damage.suspect)) damage.zone = zoneName(*home);

  constexpr unsigned kMostReported = 8;
  if (++brokenLists_ <= kMostReported) return report(std::move(damage));
  if (brokenLists_ == kMostReported + 1) facts_.caveats.incomplete("More free lists are broken.");
  facts_.damage.add(std::move(damage));
}

}  // namespace memwalk::glibc
