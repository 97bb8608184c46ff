#include "allocators/boehm/state.hpp"

namespace memwalk::boehm {
namespace {

// Each slot holds the index that is all nulls, or one that belongs there.
bool isTopIndex(const Image& image, Address start, Address allNils) {
  for (uint64_t slot = 0; slot < kTopSlots; ++slot) {
    const Address index = image.pointer(start + slot * kWordBytes);
    if (index != allNils && topSlotOf(image, index) != slot) return false;
  }
  return true;
}

// `inside` may be one of its slots. Any bottom index nearby tells where it starts.
std::optional<Address> topIndexAround(const Image& image, Address inside) {
  constexpr unsigned kMostTries = 16;
  const Address allNils = image.pointer(inside);
  unsigned tries = 0;
  for (Address at = inside - kTopIndexBytes; at < inside + kTopIndexBytes && tries < kMostTries;
       at += kWordBytes) {
    const Address index = image.pointer(at);
    if (!index || index == allNils || image.word(index + BottomIndex::kKey) == 0) continue;
    const std::optional<uint64_t> slot = topSlotOf(image, index);
    if (!slot) continue;
    const Address start = at - *slot * kWordBytes;
    if (inside - start >= kTopIndexBytes) continue;
    if (isTopIndex(image, start, allNils)) return start;
    ++tries;
  }
  return std::nullopt;
}

struct TopIndex {
  Address start;
  Address allNils;
};

// The top index is mostly one aligned pointer, repeated, so it is enough to look at two words every
// 4 KiB.
std::optional<TopIndex> searchTopIndex(const Image& image, const RangeSet& data) {
  constexpr uint64_t kMostSearched = 16 * kMiB;
  constexpr unsigned kMostTries = 16;
  unsigned tries = 0;
  for (const Range whole : data) {
    const Range range = whole.clippedTo(Range::sized(whole.start, kMostSearched));
    for (Address at = range.start.alignedUp(kBlockBytes); at < range.end; at += kBlockBytes) {
      const Address nils = image.pointer(at);
      if (!nils || !nils.isAligned(kBlockBytes) || image.pointer(at + kWordBytes) != nils ||
          topSlotOf(image, nils) != 0) {
        continue;
      }
      if (const auto start = topIndexAround(image, at)) return TopIndex{*start, nils};
      if (++tries == kMostTries) return std::nullopt;
    }
  }
  return std::nullopt;
}

// The built-in kinds have their free lists side by side in GC_arrays, the first two swapped.
Address findKinds(const Image& image, const State& state) {
  const KindLayout& kind = state.layout->kind;
  Address found;
  forEachPointer(image, state.data, [&](Address at, Address lists) {
    const auto listsOf = [&](Kind which) { return image.pointer(at + which * kind.bytes); };
    if (state.arrays.contains(lists) && listsOf(Normal) == lists - kind.listsBytes() &&
        listsOf(Uncollectable) == lists + kind.listsBytes() &&
        listsOf(PointerFreeUncollectable) == lists + 2 * kind.listsBytes()) {
      found = at;
    }
  });
  return found;
}

std::optional<State> readAs(const Image& image, const Layout& layout, const RangeSet& data,
                            Range arrays) {
  State state{.layout = &layout, .data = data, .arrays = arrays};
  if (!data.contains(arrays) || arrays.size() <= layout.arrays.allNils + kTopIndexBytes)
    return std::nullopt;
  const Address allNils = image.pointer(arrays.start + layout.arrays.allNils);
  if (!allNils || !allNils.isAligned(kBlockBytes) || topSlotOf(image, allNils) != 0)
    return std::nullopt;
  state.kinds = findKinds(image, state);
  if (!state.kinds) return std::nullopt;
  state.table = readBlocks(image, layout, state.topIndex(), allNils);
  // A few bad records are damage. So many are another layout.
  const BlockTable& table = state.table;
  const auto inUse =
      static_cast<size_t>(std::count_if(table.blocks.begin(), table.blocks.end(),
                                        [](const HeapBlock& block) { return !block.isFree(); }));
  if (table.blocks.empty() || table.badBlocks.size() > inUse ||
      table.badIndices.size() > kTopSlots / 2) {
    return std::nullopt;
  }
  return state;
}

std::optional<State> readExported(const Image& image, const RangeSet& data, Range arrays) {
  for (const Layout* layout : kLayouts) {
    if (auto state = readAs(image, *layout, data, arrays)) return state;
  }
  return std::nullopt;
}

// One other word of GC_arrays holds the pointer that fills the top index, which gives the start of
// GC_arrays. With no symbol to confirm that start, the size of the heap has to be exactly right.
std::optional<State> searchState(const Image& image, const RangeSet& data) {
  const std::optional<TopIndex> top = searchTopIndex(image, data);
  if (!top) return std::nullopt;
  Address member;
  forEachPointer(image, data & RangeSet({{{}, top->start}}), [&](Address at, Address value) {
    if (value == top->allNils) member = at;
  });
  for (const Layout* layout : kLayouts) {
    const Range arrays{member - layout->arrays.allNils, top->start + kTopIndexBytes};
    std::optional<State> state =
        arrays.empty() ? std::nullopt : readAs(image, *layout, data, arrays);
    if (state && state->table.memory.bytes() == image.word(arrays.start)) return state;
  }
  return std::nullopt;
}

// The collector has a flag for each offset into an object at which a pointer holds it.
bool allowsOffsets(const Image& image, const State& state) {
  const KindLayout& kind = state.layout->kind;
  const Address lastLists = image.pointer(state.kinds + PointerFreeUncollectable * kind.bytes);
  std::array<uint8_t, kLargestSmallObject> valid{};
  image.read(lastLists + kind.listsBytes() + kind.validOffsets,
             std::as_writable_bytes(std::span(valid)));
  const std::array<uint8_t, kLargestSmallObject> onlyTheStart{1};
  return valid != onlyTheStart;
}

// If the executable refers to a library's variable, a copy relocation moves the variable into the
// executable. So the executable is tried first.
std::optional<uint64_t> variable(const Program& program, const Module& module,
                                 std::string_view name) {
  const Module* executable = program.mainModule();
  std::optional<Range> at = executable != nullptr ? executable->exported(name) : std::nullopt;
  if (!at) at = module.exported(name);
  if (!at || at->size() > kWordBytes) return std::nullopt;
  return program.memory.integer(at->start, static_cast<unsigned>(at->size()));
}

// A collection begins by clearing the marks, and ends by adding them up.
bool marksAddUp(const Image& image, const State& state) {
  const Layout& layout = *state.layout;
  uint64_t marked = 0;
  for (const HeapBlock& block : state.table.blocks) {
    if (block.isFree()) continue;
    const uint64_t count = image.word(block.header + layout.header.markCount.value_or(0));
    marked += block.objectBytes * (block.isLarge() ? std::min<uint64_t>(count, 1) : count);
  }
  const Address totals = state.arrays.start + layout.arrays.markedBytes.value_or(0);
  return marked == image.word(totals) + image.word(totals + kWordBytes);
}

void readVariables(const Program& program, const Module& module, State& state) {
  const Image& image = *program.target.image;
  const ArraysLayout& arrays = state.layout->arrays;
  const auto named = [&](std::string_view name) { return variable(program, module, name); };
  if (arrays.markStack) {
    const Address member = state.arrays.start + *arrays.markStack;
    state.markStack = {image.pointer(member), image.pointer(member + kWordBytes)};
  } else {
    state.markStack = {{named("GC_mark_stack").value_or(0)},
                       {named("GC_mark_stack_limit").value_or(0)}};
  }
  const std::optional<uint64_t> markState =
      arrays.markState ? image.integer(state.arrays.start + *arrays.markState, 4)
                       : named("GC_mark_state");
  state.isMarking = markState.value_or(0) != 0;
  if (markState || arrays.markedBytes) state.collections = named("GC_gc_no");
  state.mayBeMarking = !markState && state.collections && !marksAddUp(image, state);
  state.interiorPointers =
      named("GC_all_interior_pointers").value_or(0) != 0 || allowsOffsets(image, state);
}

}  // namespace

bool isLibgc(const Module& module) {
  return module.name().starts_with("libgc.") || module.name().starts_with("libgc-");
}

const Module* findCollector(const Program& program) {
  const auto library = std::find_if(program.modules.begin(), program.modules.end(), isLibgc);
  if (library != program.modules.end()) return &*library;
  // Reading symbols from a running process is slow. Missing a collector in another module only
  // costs a second capture.
  if (program.target.image) return program.findModule("GC_arrays");
  const Module* executable = program.mainModule();
  return executable != nullptr && executable->exported("GC_arrays") ? executable : nullptr;
}

std::optional<State> findState(const Program& program, const Module& module) {
  const Image& image = *program.target.image;
  const std::optional<Range> arrays = module.exported("GC_arrays");
  std::optional<State> state =
      arrays ? readExported(image, module.data(), *arrays) : searchState(image, module.data());
  if (state) readVariables(program, module, *state);
  return state;
}

bool isUnused(const Image& image, const Module& module) {
  const std::optional<Range> arrays = module.exported("GC_arrays");
  return arrays && image.integer(arrays->start, kWordBytes) == 0 &&
         image.integer(arrays->end - kWordBytes, kWordBytes) == 0;
}

std::vector<KindLists> readKinds(const Image& image, const State& state) {
  std::vector<KindLists> kinds;
  for (Address at = state.kinds; kinds.size() < kMostKinds && image.pointer(at);
       at += state.layout->kind.bytes) {
    kinds.push_back({image.pointer(at), image.pointer(at + kWordBytes)});
  }
  return kinds;
}

}  // namespace memwalk::boehm
