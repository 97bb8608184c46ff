#include "allocators/boehm/bookkeeping.hpp"

#include <set>

namespace memwalk::boehm {
namespace {

// Scratch memory is mapped this much at a time, or more, and no list is kept of it.
constexpr uint64_t kScratchChunk = 64 * kKiB;
constexpr uint64_t kLocalMarkStackBytes = 64 * kKiB;

// Any page with something of the collector's on it is the collector's as a whole.
class ScratchPages {
 public:
  explicit ScratchPages(const Target& target)
      : image_(*target.image), pageBytes_(target.pageBytes) {}

  void add(Address start, uint64_t bytes) {
    const Range item = Range::sized(start, bytes);
    if (!start || (!pages_.empty() && pages_.back().contains(item)) || !image_.knows(item)) return;
    pages_.push_back({item.start.alignedDown(pageBytes_), item.end.alignedUp(pageBytes_)});
  }

  RangeSet finish() && { return RangeSet(std::move(pages_)); }

 private:
  const Image& image_;
  uint64_t pageBytes_;
  std::vector<Range> pages_;
};

// The list of spare headers has no symbol. It is found as the variable that leads to a long chain
// of headers.
void addSpareHeaders(const Image& image, const State& state, ScratchPages& pages) {
  constexpr size_t kConvincing = 8;
  const HeaderLayout& layout = state.layout->header;
  std::set<Address> seen;
  std::vector<Address> chain;
  forEachPointer(image, state.data - RangeSet({{state.topIndex(), state.arrays.end}}),
                 [&](Address /*at*/, Address header) {
                   chain.clear();
                   while (image.extentAt(header) != nullptr &&
                          isHeaderOfFreeBlock(image, *state.layout, header) &&
                          seen.insert(header).second) {
                     chain.push_back(header);
                     header = image.pointer(header + layout.next);
                   }
                   if (chain.size() < kConvincing) return;
                   for (const Address spare : chain) pages.add(spare, layout.bytes);
                 });
}

RangeSet findScratch(const Target& target, const State& state) {
  const Image& image = *target.image;
  const Layout& layout = *state.layout;
  const auto member = [&](uint64_t offset) { return image.pointer(state.arrays.start + offset); };
  ScratchPages pages(target);
  pages.add(member(layout.arrays.allNils), kScratchChunk);  // it starts the first chunk
  pages.add(member(layout.arrays.scratchEnd) - kScratchChunk, kScratchChunk);
  if (!state.markStack.empty()) pages.add(state.markStack.start, state.markStack.size());
  if (layout.arrays.localMarkStack)
    pages.add(member(*layout.arrays.localMarkStack), kLocalMarkStackBytes);
  for (const KindLists& kind : readKinds(image, state))
    pages.add(kind.unswept, layout.kind.listsBytes());
  for (const Address index : state.table.bottomIndices) pages.add(index, BottomIndex::kBytes);
  for (const HeapBlock& block : state.table.blocks) pages.add(block.header, layout.header.bytes);
  addSpareHeaders(image, state, pages);
  return std::move(pages).finish() - state.table.memory;
}

// The parts of GC_arrays that are roots: the collector's tables of objects, and the ranges that the
// program has registered, which may be malloc blocks.
RangeSet rootsInArrays(const Image& image, const State& state, const RangeSet& scratch) {
  const Address freeLists = image.pointer(state.kinds + Normal * state.layout->kind.bytes);
  std::vector<Range> roots;
  if (const std::optional<uint64_t> tables = state.layout->arrays.tables) {
    roots.push_back(state.arrays.clippedTo({state.arrays.start + *tables, freeLists}));
  }
  const RangeSet own = state.table.memory | scratch | state.data;
  forEachPointer(image, RangeSet({state.arrays.clippedTo({freeLists, state.topIndex()})}),
                 [&](Address at, Address value) {
                   const Range byte = Range::sized(value, 1);
                   if (image.knows(byte) && !own.contains(byte))
                     roots.push_back(Range::sized(at, kWordBytes));
                 });
  return RangeSet(std::move(roots));
}

}  // namespace

RangeSet findBookkeeping(const Target& target, const State& state) {
  const RangeSet scratch = findScratch(target, state);
  return scratch | (RangeSet({state.arrays}) - rootsInArrays(*target.image, state, scratch));
}

}  // namespace memwalk::boehm
