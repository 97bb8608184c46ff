#include "allocators/glibc/arenas.hpp"

#include <set>

#include "base/zeros.hpp"
#include "target/module_files.hpp"

namespace memwalk::glibc {
namespace {

// A larger .data than this is a mapped file of some other kind.
constexpr uint64_t kLargestData = 64 * kMiB;
constexpr uint64_t kLibcBss = 32 * kKiB;
constexpr uint64_t kLargestState = 4 * kKiB;  // of one arena

// A thread arena's heap holds a malloc_state too, which must not be taken for the main arena.
bool isThreadHeap(const Region& anonymous) { return anonymous.range.start.isAligned(kMiB); }

bool lastBinIsEmpty(const Layout& layout, Address arena, const Memory& memory) {
  const Address head = arena + layout.binHead(kLastBin);
  return memory.pointer(head + layout.header()) == head &&
         memory.pointer(head + layout.header() + layout.word) == head;
}

// No link of a bin is ever null, and most bins are empty.
bool binsLookReal(const Layout& layout, Address arena, const Memory& memory) {
  std::vector<std::byte> links(kLastBin * layout.header());
  memory.read(arena + layout.bins(), links);
  unsigned implausible = 0;
  forEachWord(links, layout.word, [&](size_t offset, uint64_t link) {
    const Address head =
        arena + layout.binHead(1 + static_cast<unsigned>(offset / layout.header()));
    const bool isChunk =
        link >= kSmallestPageBytes && (link + layout.header()) % layout.alignment == 0;
    if (Address{link} != head && !isChunk) ++implausible;
  });
  constexpr unsigned kMostDamagedLinks = 4;
  return implausible <= kMostDamagedLinks;
}

// Before `system_mem` come up to two fields that releases and their backports added one by one.
uint64_t findSystemMemory(const Layout& layout, const ArenaRing& ring, const Memory& memory) {
  const uint64_t newest = layout.next() + uint64_t{3} * layout.word;
  if (!layout.isOldStyle()) return newest;
  for (const Address arena : ring.arenas) {
    const Address top = memory.pointer(arena + layout.top());
    const uint64_t least =
        std::max(kSmallestPageBytes, memory.word(top + layout.word) & ~kFlagBits);
    for (uint64_t offset = layout.next() + layout.word; offset <= newest; offset += layout.word) {
      const uint64_t bytes = memory.word(arena + offset);
      const bool isArena = std::count(ring.arenas.begin(), ring.arenas.end(), Address{bytes}) != 0;
      if (!isArena && bytes >= least && bytes <= memory.word(arena + offset + layout.word)) {
        return offset;
      }
    }
  }
  return newest;
}

// `lastBin` is where the last bin's links are. Only one layout makes the ring of arenas close.
std::optional<Instance> instanceEndingAt(Address lastBin, const Memory& memory) {
  std::optional<Instance> unclosed;
  for (const Layout& layout : Layout::candidates(memory.wordBytes())) {
    Instance instance{.layout = layout,
                      .mainArena = lastBin - layout.header() - layout.binHead(kLastBin)};
    if (!binsLookReal(layout, instance.mainArena, memory)) continue;
    const ArenaRing ring = readArenaRing(instance, memory);
    instance.layout.systemMemory = findSystemMemory(layout, ring, memory);
    if (!ring.brokenAt) return instance;
    // The other arenas may be cut off or damaged. Then go by the lock and the flags.
    if (!unclosed && memory.integer(instance.mainArena, 4) <= 2U &&
        memory.integer(instance.mainArena + Layout::kFlags, 4) <= kFlagBits &&
        memory.word(instance.mainArena + layout.top()) >= kSmallestPageBytes) {
      unclosed = instance;
    }
  }
  return unclosed;
}

// Until the first call, the main arena is all zeros but for `next`, which points at itself.
std::optional<Instance> unusedInstance(Bytes data, Address base, uint64_t offset, Address value,
                                       unsigned word) {
  const uint64_t distance = base + offset - value;
  if (distance > std::min(offset, kLargestState)) return std::nullopt;
  for (const Layout& layout : Layout::candidates(word)) {
    if (distance == layout.next() && isAllZero(slice(data, offset - distance, distance))) {
      return Instance{.layout = layout, .mainArena = value, .initialised = false};
    }
  }
  return std::nullopt;
}

// An empty bin is two words that both point just before themselves. Going backwards, the first
// one met is the last bin.
std::optional<Instance> searchData(Range range, const Memory& memory) {
  const unsigned word = memory.wordBytes();
  std::vector<std::byte> data(range.size());
  memory.read(range.start, data);
  for (uint64_t offset = data.size() - word; offset >= word;) {
    offset -= word;
    const Address value{loadWord(&data[offset], word)};
    if (!range.contains(value)) continue;
    const Address here = range.start + offset;
    const bool isEmptyBin =
        value + uint64_t{2} * word == here && loadWord(&data[offset + word], word) == value.value;
    if (std::optional<Instance> found =
            isEmptyBin ? instanceEndingAt(here, memory)
                       : unusedInstance(data, range.start, offset, value, word)) {
      found->data = range;
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Instance> findInstances(const Target& target, const Memory& memory) {
  std::vector<FileRegions> files = groupByFile(target.regions);
  // gcore writes the file names last, so a truncated core has none.
  if (files.empty()) {
    for (const Region& region : target.regions) files.push_back({&region});
  }
  std::vector<Instance> instances;
  for (const FileRegions& file : files) {
    for (const Region* region : file) {
      if (!region->writable || region->range.size() > kLargestData) continue;
      if (!region->isFileBacked() && isThreadHeap(*region)) continue;
      // In 2.12 the state is in .bss.
      Range data = region->range;
      const Region* bss = target.regionAt(data.end);
      if (region->isFileBacked() && bss != nullptr && bss->isAnonymous() && !isThreadHeap(*bss)) {
        data.end += std::min(bss->range.size(), kLibcBss);
      }
      if (std::optional<Instance> instance = searchData(data, memory)) {
        instance->module = {file.front()->range.start, file.back()->range.end};
        instance->layout.pageBytes = target.pageBytes;
        instances.push_back(*instance);
      }
    }
  }
  return instances;
}

bool isContiguous(const Instance& instance, const Memory& memory) {
  constexpr uint64_t kNonContiguous = 2;
  return (memory.integer(instance.mainArena + Layout::kFlags, 4).value_or(0) & kNonContiguous) == 0;
}

ArenaRing readArenaRing(const Instance& instance, const Memory& memory) {
  const Layout& layout = instance.layout;
  ArenaRing ring{.arenas = {instance.mainArena}};
  std::set<Address> seen;
  for (Address arena = instance.mainArena;;) {
    const Address next = memory.pointer(arena + layout.next());
    if (next == instance.mainArena) break;
    // Any other arena follows the small header of a heap.
    if (next.value % kMiB > 64 || !lastBinIsEmpty(layout, next, memory) ||
        !seen.insert(next).second) {
      ring.brokenAt = arena;
      break;
    }
    ring.arenas.push_back(next);
    arena = next;
  }
  std::reverse(ring.arenas.begin() + 1, ring.arenas.end());
  return ring;
}

}  // namespace memwalk::glibc
