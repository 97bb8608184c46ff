#include "allocators/mimalloc/use.hpp"

#include "allocators/mimalloc/segments.hpp"
#include "allocators/mimalloc/v3/page_map.hpp"
#include "heap/variables.hpp"

namespace memwalk::mimalloc {
namespace {

// In every release a heap has a queue of pages for each size of block. `sizeField` is that of the
// signature queue. The queues grow longer from release to release.
bool hasQueuedPage(const Image& image, Address sizeField) {
  constexpr uint64_t kLongestQueue = 64;
  constexpr uint64_t kSizeStep = 512 * kKiB;
  for (uint64_t stride = Queue::kBytes; stride <= kLongestQueue; stride += kWordBytes) {
    if (image.word(sizeField - stride) != kSignatureSize - kSizeStep ||
        image.word(sizeField - 2 * stride) != kSignatureSize - 2 * kSizeStep) {
      continue;
    }
    // Those for huge and for full pages come last. No size or count is as large as a page's
    // address.
    const Range queues{sizeField - kSignatureQueue * stride, sizeField + 3 * stride};
    for (Address at = queues.start; at < queues.end; at += kWordBytes) {
      const Address page = image.pointer(at);
      if (page.value > 2 * kSignatureSize && image.extentAt(page) != nullptr) return true;
    }
  }
  return false;
}

}  // namespace

bool mayHaveHeap(const Image& image, const Module& module) {
  bool found = false;
  forEachPointer(image, searchedVariables(module),
                 [&](Address /*at*/, Address value) { found |= value.value == kSignatureSize; });
  return found;
}

// The main thread's heap, and in CPython those of its first interpreter, are variables.
bool hasHeapWithPages(const Image& image, const Module& module) {
  constexpr unsigned kMostTries = 64;
  unsigned tries = 0;
  bool found = false;
  forEachPointer(image, searchedVariables(module), [&](Address at, Address value) {
    if (value.value == kSignatureSize && !found && ++tries <= kMostTries)
      found = hasQueuedPage(image, at);
  });
  return found;
}

bool isInUse(const Program& program, const Module& module) {
  const Image& image = *program.target.image;
  if (image.wordBytes() != kWordBytes || !mayHaveHeap(image, module)) return false;
  if (hasHeapWithPages(image, module)) return true;
  if (const std::optional<v3::PageMap> map = v3::findPageMap(program.target, module))
    return !v3::readPageMap(image, *map).entries.empty();
  const std::optional<State> state = findState(program, module);
  return state && state->cookie != 0 && !findSegmentHeaders(image, *state).empty();
}

}  // namespace memwalk::mimalloc
