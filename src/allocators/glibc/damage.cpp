#include "allocators/glibc/damage.hpp"

#include <fmt/format.h>

#include "allocators/glibc/layout.hpp"
#include "base/units.hpp"

namespace memwalk::glibc {
namespace {

std::string describePlace(const Damage& damage) {
  if (!damage.suspect) return "";
  return fmt::format(", after the block at {} ({})", hex(damage.suspect),
                     formatBytes(damage.suspectBytes));
}

template <bool isLocked>
std::string describeBinTotal(const Damage& damage) {
  return fmt::format("In {}{}, the headers show {} free in {} and the bins hold {} in {}.",
                     damage.zone, isLocked ? ", which a thread was changing" : "",
                     formatBytes(damage.expected.bytes), counted(damage.expected.blocks, "block"),
                     formatBytes(damage.found.bytes), formatCount(damage.found.blocks));
}

template <LinkTarget target>
std::string describeBrokenList(const Damage& damage) {
  return fmt::format(
      "{} is broken: {} links to {}, which is {}. Free blocks beyond may count as used.",
      damage.subject, damage.address ? "the block at " + hex(damage.address) : "its head",
      hex(damage.link),
      target == LinkTarget::OverwrittenBlock ? "overwritten"
      : target == LinkTarget::Elsewhere
          ? "not one of its blocks"
          : "on a list already (a cycle, or a double free) or no block at all");
}

}  // namespace

Damage brokenArenaList(Address last) {
  return {.kind = Damage::Kind::BadRecord,
          .address = last,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "glibc's list of arenas breaks off after the one at {}. Others are missing.",
                hex(damage.address));
          }};
}

Damage overlappingArenas() {
  return {.kind = Damage::Kind::Overlap,
          .allocator = kAllocator,
          .wording = [](const Damage& /*damage*/) {
            return std::string("Two arenas claim the same memory.");
          }};
}

Damage wrongMmappedTotal(Tally expected, Tally found) {
  return {.kind = Damage::Kind::WrongTotal,
          .expected = expected,
          .found = found,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("glibc counts {} ({} bytes), and {} ({} bytes) were found.",
                               counted(damage.expected.blocks, "mmapped block"),
                               formatCount(damage.expected.bytes), formatCount(damage.found.blocks),
                               formatCount(damage.found.bytes));
          }};
}

Damage wrongBinTotal(const std::string& zone, bool isLocked, Tally byHeaders, Tally inBins) {
  return {.kind = Damage::Kind::WrongTotal,
          .expected = byHeaders,
          .found = inBins,
          .allocator = kAllocator,
          .zone = zone,
          .wording = isLocked ? describeBinTotal<true> : describeBinTotal<false>};
}

Damage shortTcacheBin(std::string bin, Address last, uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongListLength,
          .address = last,
          .suspect = last,
          .expected = {.blocks = expected},
          .found = {.blocks = found},
          .allocator = kAllocator,
          .subject = std::move(bin),
          .wording = [](const Damage& damage) {
            return fmt::format("{} is broken: it ends after {} of its {} blocks, at {}.",
                               damage.subject, damage.found.blocks, damage.expected.blocks,
                               hex(damage.address));
          }};
}

Damage brokenList(std::string list, Address from, Address to, LinkTarget target) {
  const bool isRepeated = target == LinkTarget::FreeBlock;
  const bool isOverwritten = target == LinkTarget::OverwrittenBlock;
  return {.kind = isRepeated ? Damage::Kind::DoubleFree : Damage::Kind::BrokenLink,
          .address = from,
          .suspect = isRepeated || isOverwritten ? to : from,
          .link = to,
          .allocator = kAllocator,
          .subject = std::move(list),
          .wording = isOverwritten ? describeBrokenList<LinkTarget::OverwrittenBlock>
                     : target == LinkTarget::Elsewhere
                         ? describeBrokenList<LinkTarget::Elsewhere>
                         : describeBrokenList<LinkTarget::ElsewhereInHeap>};
}

Damage wrongSizeOnList(std::string list, Address chunk, Range block, Range blockBefore) {
  return {
      .kind = Damage::Kind::BrokenHeader,
      .address = chunk,
      .suspect = blockBefore.start,
      .suspectBytes = blockBefore.size(),
      .link = block.start,
      .range = block,
      .allocator = kAllocator,
      .subject = std::move(list),
      .wording = [](const Damage& damage) {
        return fmt::format(
            "{} contradicts the size in the chunk header at {}{}. Free blocks may count as used.",
            damage.subject, hex(damage.address), describePlace(damage));
      }};
}

Damage listedInsideBlock(std::string list, Address link, Range block) {
  return {.kind = Damage::Kind::InvalidFree,
          .address = link,
          .suspect = block.start,
          .suspectBytes = block.size(),
          .allocator = kAllocator,
          .subject = std::move(list),
          .wording = [](const Damage& damage) {
            return fmt::format(
                "{} is broken: it has {}, which is inside the block at {}. Free blocks beyond may "
                "count as used.",
                damage.subject, hex(damage.address), hex(damage.suspect));
          }};
}

Damage overwrittenFreeBlock(Range block, Address word) {
  return {.kind = Damage::Kind::BrokenLink,
          .address = word,
          .suspect = block.start,
          .suspectBytes = block.size(),
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("The free block at {} is overwritten at {}.", hex(damage.suspect),
                               hex(damage.address));
          }};
}

Damage strayTopChunk(Address top) {
  return {.kind = Damage::Kind::BadRecord,
          .address = top,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The walk of {} is partial: its top chunk at {} is in none of its heaps.",
                damage.zone, hex(damage.address));
          }};
}

Damage brokenHeapList(Address heap) {
  return {.kind = Damage::Kind::BadRecord,
          .address = heap,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("The walk of {} is partial: its list of heaps breaks off at {}.",
                               damage.zone, hex(damage.address));
          }};
}

Damage impossibleMainHeap(Range memory, Address top) {
  return {.kind = Damage::Kind::BadRecord,
          .address = top,
          .range = memory,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The walk of {} is partial: it claims {} to {} with its top chunk at {}, which "
                "cannot be.",
                damage.zone, hex(damage.range.start), hex(damage.range.end), hex(damage.address));
          }};
}

Damage wrongSystemMemory(uint64_t expected, uint64_t found) {
  return {.kind = Damage::Kind::WrongTotal,
          .expected = {.bytes = expected},
          .found = {.bytes = found},
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The walk of {} is partial: glibc says that it has {} bytes, and {} were found.",
                damage.zone, formatCount(damage.expected.bytes), formatCount(damage.found.bytes));
          }};
}

Damage missingHeader(Address sizeWord, Range blockBefore) {
  return {.kind = Damage::Kind::MissingMemory,
          .address = sizeWord,
          .suspect = blockBefore.start,
          .suspectBytes = blockBefore.size(),
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format("The walk of {} is partial: the memory at {} is missing{}.",
                               damage.zone, hex(damage.address), describePlace(damage));
          }};
}

Damage brokenHeader(Address chunk, Address block, Range blockBefore, Range unread) {
  return {.kind = Damage::Kind::BrokenHeader,
          .address = chunk,
          .suspect = blockBefore.start,
          .suspectBytes = blockBefore.size(),
          .link = block,
          .range = unread,
          .allocator = kAllocator,
          .wording = [](const Damage& damage) {
            return fmt::format(
                "The walk of {} is partial: the chunk header at {}, of the block at {}, is "
                "overwritten or half-written{}.",
                damage.zone, hex(damage.address), hex(damage.link), describePlace(damage));
          }};
}

}  // namespace memwalk::glibc
