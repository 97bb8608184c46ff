#include "allocators/mimalloc/state.hpp"

#include <elf.h>

namespace memwalk::mimalloc {
namespace {

// The main heap has a value from the start, so it lies in the part that comes from the file.
RangeSet dataToSearch(const Program& program, const Module& module) {
  constexpr uint64_t kMostSearched = 64 * kMiB;
  constexpr uint64_t kMostSearchedLive = 256 * kKiB;  // a miss there only costs a second capture
  const bool isNamed = namesMimalloc(program, module);
  const bool isLikely = isNamed || module.isMain || module.name().starts_with("libpython");
  if (!isLikely && !program.target.image) return {};
  const RangeSet data = (module.data() & RangeSet({module.range()})) -
                        RangeSet({module.segment(PT_GNU_RELRO).value_or(Range())});
  const uint64_t most = program.target.image || isNamed ? kMostSearched : kMostSearchedLive;
  return data.bytes() <= most ? data : RangeSet();
}

// Both kinds of queue begin with the sizes 1, 1, 2, 3 and so on, in their own unit.
bool areQueues(const Memory& memory, Address first, uint64_t unit) {
  constexpr uint64_t kChecked = 8;
  std::array<std::byte, kChecked * Queue::kBytes> queues{};
  memory.read(first, queues);
  for (uint64_t i = 0; i < kChecked; ++i) {
    const uint64_t size = field(queues, i * Queue::kBytes + Queue::kSize, kWordBytes);
    if (size != std::max<uint64_t>(i, 1) * unit) return false;
  }
  return true;
}

// The heaps of 1.x are the same, but its threads have no spans.
bool isMainHeap(const Memory& memory, Address heap, const HeapLayout& layout) {
  const Address thread = memory.pointer(heap + HeapLayout::kThreadRecord);
  return thread && memory.pointer(thread + ThreadRecord::kFirstHeap) == heap &&
         areQueues(memory, heap + layout.pageQueues, kWordBytes) &&
         areQueues(memory, thread + ThreadRecord::kSpanQueues, 1);
}

std::vector<Address> findPageQueues(const Memory& memory, const RangeSet& data) {
  constexpr uint64_t kPieceBytes = 32 * kKiB;
  std::vector<Address> found;
  std::vector<std::byte> piece;
  for (const Range range : data) {
    for (Address at = range.start.alignedUp(kWordBytes); at < range.end; at += piece.size()) {
      piece.resize(std::min(kPieceBytes, range.end - at));
      memory.read(at, piece);
      forEachWord(piece, kWordBytes, [&](size_t offset, uint64_t word) {
        if (word != kSignatureSize) return;
        found.push_back(at + offset - Queue::kSize - kSignatureQueue * Queue::kBytes);
      });
    }
  }
  return found;
}

}  // namespace

bool isLibrary(const Module& module) { return module.name().starts_with("libmimalloc"); }

bool isCPython(const Module& module) {
  return module.name().starts_with("libpython") || module.name().starts_with("python") ||
         module.exported("PyObject_Malloc");
}

// On a running process, asking every module for a symbol costs more than a retry would.
bool namesMimalloc(const Program& program, const Module& module) {
  return isLibrary(module) || (program.target.image && module.exported("mi_malloc"));
}

std::optional<State> findState(const Program& program, const Module& module) {
  for (const Address queues : findPageQueues(program.memory, dataToSearch(program, module))) {
    for (const HeapLayout* layout : kHeapLayouts) {
      const Address heap = queues - layout->pageQueues;
      if (!isMainHeap(program.memory, heap, *layout)) continue;
      return State{.mainHeap = heap,
                   .heapLayout = layout,
                   .cookie = program.memory.word(heap + layout->cookie),
                   .module = module.range(),
                   .data = module.data(),
                   .isLibrary = isLibrary(module),
                   .isInCPython = isCPython(module)};
    }
  }
  return std::nullopt;
}

}  // namespace memwalk::mimalloc
