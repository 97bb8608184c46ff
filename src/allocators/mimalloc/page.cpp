#include "allocators/mimalloc/page.hpp"

#include "allocators/mimalloc/damage.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace memwalk::mimalloc {
namespace {

constexpr std::array kListNames = {"free",     "local free",  "thread free",
                                   "delayed",  "uncarved",    "free spans",
                                   "to purge", "decommitted", "never used"};

uint64_t blocksOnOwnLists(const Image& image, const Page& page) {
  uint64_t length = 0;
  for (const Address head : {page.freeList, page.localList}) {
    for (Address at = head; at; at = image.pointer(at)) ++length;
  }
  return length;
}

}  // namespace

bool isSoundPage(const Page& page, Range span, const Image& image) {
  if (page.blockBytes == 0 || page.blockBytes % kWordBytes != 0 ||
      !span.contains(page.firstBlock) || !page.firstBlock.isAligned(kWordBytes) ||
      page.slots != (span.end - page.firstBlock) / page.blockBytes || page.carved > page.slots ||
      page.used > page.carved) {
    return false;
  }
  return page.mayLinkTo(page.freeList) && page.mayLinkTo(page.localList) &&
         page.mayLinkTo(page.remoteList) && (page.carved <= 1 || image.knows(page.blocks()));
}

void appendVacant(std::vector<Vacant>& list, Vacant next) {
  if (!list.empty() && list.back().vacancy == next.vacancy &&
      list.back().range.end == next.range.start) {
    list.back().range.end = next.range.end;
  } else {
    list.push_back(next);
  }
}

Zone makeZone(std::string name, RangeSet memory) {
  Zone zone{.allocator = kAllocator, .name = std::move(name), .memory = std::move(memory)};
  for (const char* list : kListNames) zone.freeLists.push_back({.name = list});
  return zone;
}

void addVacant(const Vacant& vacant, uint32_t zone, SlabHeap& heap) {
  heap.addFree(vacant.range, zone, {FirstVacancy + static_cast<uint32_t>(vacant.vacancy)});
}

void addChains(const Page& page, std::optional<pid_t> thread, std::vector<Chain>& chains) {
  for (const auto& [head, list] : {std::pair{page.freeList, Free},
                                   {page.localList, LocalFree},
                                   {page.remoteList, ThreadFree}}) {
    if (head) chains.push_back({head, {list, thread}, page.blockBytes, "a mimalloc page"});
  }
}

void reportBadRecord(const BadRecord& bad, uint32_t zone, SlabHeap& heap) {
  heap.reportUnread(bad.range, zone, badRecord(bad.record, bad.range));
}

void checkListLengths(const Image& image, std::span<const Page* const> pages,
                      std::span<const Zone> zones, HeapFacts& facts) {
  uint64_t claimed = 0;
  for (const Page* page : pages) claimed += page->carved - page->used;
  uint64_t found = 0;
  for (const Zone& zone : zones)
    found += zone.freeLists[Free].tally().blocks + zone.freeLists[LocalFree].tally().blocks;
  if (found == claimed) return;
  for (const Page* page : pages) {
    const uint64_t length = blocksOnOwnLists(image, *page);
    if (length != page->carved - page->used)
      return facts.report(wrongListLength(page->firstBlock, page->carved - page->used, length));
  }
}

}  // namespace memwalk::mimalloc
