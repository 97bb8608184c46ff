#include "heap/slab_heap.hpp"

#include <algorithm>
#include <bit>

#include "base/cpu.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/units.hpp"

namespace memwalk {
namespace {

constexpr unsigned kMostProblemsTold = 8;
// A slot this large has a span to itself, and costs the index next to nothing.
constexpr uint64_t kLargeSlot = 256 * kKiB;

bool mayShareSpan(std::span<const Slab> run, const Slab& next, const Zone& zone) {
  constexpr uint64_t kWidestHole = 128 * kKiB;
  constexpr uint64_t kLargestSpan = 64 * kMiB;  // so that every core has one to fill
  const Slab& last = run.back();
  const Range hole{last.range().end, next.start};
  return last.zone == next.zone && last.traits == next.traits && last.slotBytes < kLargeSlot &&
         next.slotBytes < kLargeSlot && hole.size() <= kWidestHole &&
         next.start - run.front().start < kLargestSpan &&
         (hole.empty() || zone.memory.contains(hole));
}

MEMWALK_HOT BlockMap mapSlots(std::span<const Slab> run) {
  const Range range{run.front().start, run.back().range().end};
  if (run.size() == 1 && run.front().slots == 1) return BlockMap::ofOneBlock(range);
  uint64_t offsets = 0;
  for (const Slab& slab : run) offsets |= (slab.start - range.start) | slab.slotBytes;
  BlockMap blocks(range, {static_cast<unsigned>(std::countr_zero(offsets)), 0});
  for (const Slab& slab : run) {
    for (uint64_t slot = 0; slot < slab.slots; ++slot) {
      blocks.add(slab.start + slot * slab.slotBytes, slab.slotBytes);
    }
  }
  return blocks;
}

std::vector<Span> buildSpans(std::span<const Slab> slabs, const std::vector<Zone>& zones) {
  std::vector<std::span<const Slab>> runs;
  for (const Slab& slab : slabs) {
    if (!runs.empty() && mayShareSpan(runs.back(), slab, zones[slab.zone])) {
      runs.back() = {runs.back().data(), runs.back().size() + 1};
    } else {
      runs.emplace_back(&slab, 1);
    }
  }
  std::vector<std::optional<BlockMap>> maps(runs.size());
  parallelFor(runs.size(), [&](size_t i) { maps[i] = mapSlots(runs[i]); });
  std::vector<Span> spans;
  spans.reserve(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    spans.push_back({runs[i].front().zone, std::move(*maps[i]), runs[i].front().traits});
  }
  return spans;
}

// Small sizes have a bin each, and large ones a bin for each power of two.
uint64_t binSizeOf(uint64_t bytes) { return bytes <= 4 * kKiB ? bytes : std::bit_floor(bytes) + 1; }

std::string describeBadSlab(const Damage& damage) {
  return fmt::format("In {} {}, the record of the blocks at {} makes no sense.", damage.allocator,
                     damage.zone, hex(damage.address));
}

std::string describeBrokenChain(const Damage& damage) {
  return fmt::format(
      "A free list of {} is broken: {} links to {}, which is on a list already or is not one of "
      "its blocks. Free blocks beyond may count as used.",
      damage.subject, damage.address ? "the block at " + hex(damage.address) : "its head",
      hex(damage.link));
}

}  // namespace

SlabHeap::SlabHeap(std::string_view allocator, const Image& image, const WalkOptions& options,
                   HeapFacts& facts, std::vector<Slab> slabs)
    : allocator_(allocator),
      image_(image),
      options_(options),
      facts_(facts),
      slabs_(soundSlabs(std::move(slabs))),
      spans_(buildSpans(slabs_, facts.zones)) {}

std::vector<Slab> SlabHeap::soundSlabs(std::vector<Slab> slabs) {
  const auto byStart = [](const Slab& a, const Slab& b) { return a.start < b.start; };
  if (!std::is_sorted(slabs.begin(), slabs.end(), byStart))
    std::sort(slabs.begin(), slabs.end(), byStart);
  Address end;
  std::erase_if(slabs, [&](const Slab& slab) {
    if (slab.slots == 0) return true;
    const Zone& zone = facts_.zones[slab.zone];
    if (slab.start >= end && slab.slotBytes != 0 && slab.slots <= UINT64_MAX / slab.slotBytes &&
        zone.memory.contains(slab.range())) {
      end = slab.range().end;
      return false;
    }
    reportDamage({.kind = Damage::Kind::BadRecord,
                  .address = slab.start,
                  .zone = zone.name,
                  .wording = describeBadSlab});
    return true;
  });
  return slabs;
}

Range SlabHeap::usedSlotAt(Address slot) const {
  const Span* span = spans_.find(slot);
  return span != nullptr && span->blocks.isStart(slot) ? span->blocks.blockAt(slot) : Range();
}

bool SlabHeap::isFree(Address address) const {
  const Span* span = spans_.find(address);
  return span != nullptr && !span->blocks.isCovered(address);
}

void SlabHeap::record(Range block, uint32_t zone, FreePlace place, RecentBin& recent) {
  const BinKey key{zone, place.list, place.thread, binSizeOf(block.size())};
  if (recent.bin == nullptr || recent.key != key) recent = {key, &bins_[key]};
  recent.bin->add(block.size());
  if (options_.listFreeBlocks) facts_.freeBlocks.push_back({block, zone, place.list});
}

bool SlabHeap::take(Address slot, FreePlace place, uint64_t slotBytes, RecentBin& recent) {
  Span* span = spans_.find(slot);
  if (span == nullptr || !span->blocks.isStart(slot)) return false;
  const Range block = span->blocks.blockAt(slot);
  if (slotBytes != 0 && block.size() != slotBytes) return false;
  span->blocks.remove(slot, block.size());
  record(block, span->zone, place, recent);
  return true;
}

MEMWALK_HOT bool SlabHeap::release(Address slot, FreePlace place, uint64_t slotBytes) {
  return take(slot, place, slotBytes, recent_);
}

MEMWALK_HOT void SlabHeap::releaseChains(std::span<const Chain> chains) {
  constexpr size_t kAtOnce = 16;
  struct Follower {
    const Chain* chain;
    Address previous;
    Address slot;
    RecentBin recent;
  };
  std::vector<Follower> active;
  while (!chains.empty() || !active.empty()) {
    for (; active.size() < kAtOnce && !chains.empty(); chains = chains.subspan(1)) {
      if (chains.front().head) active.push_back({chains.data(), {}, chains.front().head});
    }
    // A slot can be taken only once, so no cycle is followed twice.
    std::erase_if(active, [&](Follower& at) {
      if (!take(at.slot, at.chain->place, at.chain->slotBytes, at.recent)) [[unlikely]] {
        reportBrokenChain(*at.chain, at.previous, at.slot);
        return true;
      }
      at.previous = std::exchange(at.slot, image_.pointer(at.slot));
      image_.prefetch(at.slot);
      return !at.slot;
    });
  }
}

const Slab* SlabHeap::slabOf(Address slot) const {
  const auto after = std::ranges::upper_bound(slabs_, slot, {}, &Slab::start);
  if (after == slabs_.begin()) return nullptr;
  const Slab& slab = *std::prev(after);
  return slab.range().contains(slot) && (slot - slab.start) % slab.slotBytes == 0 ? &slab : nullptr;
}

// `from` is null for the head of the chain.
[[gnu::noinline]] void SlabHeap::reportBrokenChain(const Chain& chain, Address from, Address to) {
  const bool isRepeated = slabOf(to) != nullptr && isFree(to);
  const Slab* slab = slabOf(isRepeated ? to : from);
  const Span* span = spans_.find(from ? from : to);
  reportDamage({.kind = isRepeated ? Damage::Kind::DoubleFree : Damage::Kind::BrokenLink,
                .address = from,
                .suspect = isRepeated ? to : from,
                .suspectBytes = slab != nullptr ? slab->slotBytes : 0,
                .link = to,
                .zone = span != nullptr ? facts_.zones[span->zone].name : "",
                .subject = chain.name,
                .wording = describeBrokenChain});
}

void SlabHeap::withdraw(Address slot) {
  const Range block = usedSlotAt(slot);
  if (!block.empty()) spans_.find(slot)->blocks.remove(slot, block.size());
}

void SlabHeap::addFree(Range first, uint32_t zone, FreePlace place, uint64_t count) {
  for (uint64_t i = 0; i < count && !first.empty(); ++i) {
    record(Range::sized(first.start + i * first.size(), first.size()), zone, place, recent_);
  }
}

void SlabHeap::reportDamage(Damage damage) {
  damage.allocator = allocator_;
  if (++problems_ <= kMostProblemsTold) {
    facts_.report(std::move(damage));
  } else {
    facts_.damage.add(std::move(damage));
  }
}

void SlabHeap::reportUnread(Range range, uint32_t zone, Damage damage) {
  facts_.unread.push_back(range);
  facts_.zones[zone].unreadBytes += range.size();
  damage.zone = facts_.zones[zone].name;
  if (!damage.range.start) damage.range = range;
  reportDamage(std::move(damage));
}

void SlabHeap::finish(std::vector<Span>& spans) && {
  if (problems_ > kMostProblemsTold) {
    facts_.caveats.incomplete(fmt::format("There is damage in {}.",
                                          counted(problems_ - kMostProblemsTold, "more place")));
  }
  for (auto& [key, bin] : bins_) {
    bin.thread = std::get<2>(key);
    facts_.zones[std::get<0>(key)].freeLists.at(std::get<1>(key)).bins.push_back(bin);
  }
  for (Span& span : spans_.spans()) spans.push_back(std::move(span));
}

}  // namespace memwalk
