#include "allocators/glibc/chunk_walk.hpp"

#include "allocators/glibc/tcache.hpp"
#include "base/cpu.hpp"

namespace memwalk::glibc {
namespace {

// Reads words that are mostly in the same extent as the one before.
template <class Word>
class SequentialReader {
 public:
  explicit SequentialReader(const Image& image) : image_(image) {}

  uint64_t operator()(Address at) {
    if (at - start_ >= starts_) [[unlikely]] {
      const Extent* extent = image_.extentAt(at);
      if (extent == nullptr || extent->range.end - at < sizeof(Word))
        return image_.Memory::word(at);
      start_ = extent->range.start;
      starts_ = extent->range.size() - sizeof(Word) + 1;
      data_ = extent->data;
    }
    const std::byte* word = data_ + (at - start_);
    // Each header's address depends on the one before, and the hardware stops at page ends.
    prefetchLine(word + 2 * kKiB);
    return load<Word>(word);
  }

 private:
  const Image& image_;
  Address start_;
  uint64_t starts_ = 0;
  const std::byte* data_ = nullptr;
};

// A run that could grow no further ends in headers too small for any chunk: in the main arena two
// or three of two words each, in another heap perhaps one of those and then one of size zero.
std::optional<Address> endOfFences(const Image& image, const Layout& layout, const Run& run,
                                   Address chunk) {
  const auto sizeAt = [&](Address at) { return image.word(at + layout.word) & ~kFlagBits; };
  unsigned fences = 0;
  for (; fences < 3 && chunk < run.limit && sizeAt(chunk) == layout.header(); ++fences) {
    chunk += layout.header();
  }
  if (run.inMainArena)
    return fences >= 2 && chunk <= run.limit ? std::optional(chunk) : std::nullopt;
  const bool closed = image.word(chunk + layout.word) == kPreviousInUse &&
                      run.limit - chunk <= layout.header() + layout.alignment;
  return closed ? std::optional(run.limit) : std::nullopt;
}

RunEnd classifyEnd(const Image& image, const Layout& layout, const Run& run, Address chunk,
                   Address previous) {
  if (chunk == run.top) {
    const uint64_t head = image.word(chunk + layout.word);
    const uint64_t size = head & ~kFlagBits;
    if ((head & (kPreviousInUse | kIsMmapped)) == kPreviousInUse &&
        size >= layout.smallestChunk() && size <= run.limit - chunk) {
      return {RunEnd::Kind::Top, chunk, previous, chunk + size};
    }
  } else if (const std::optional<Address> end = endOfFences(image, layout, run, chunk)) {
    return {RunEnd::Kind::Fence, chunk, previous, *end};
  }
  return {RunEnd::Kind::Damage, chunk, previous, chunk};
}

// `visit(chunk, size, isUsed)` returns whether to go on.
template <class Word, class Visit>
RunEnd forEachChunk(const Image& image, const Layout& layout, const Run& run, Visit visit) {
  constexpr uint64_t kWord = sizeof(Word);
  if (!Range{run.first, run.limit}.contains(run.first + 2 * kWord)) {
    return {RunEnd::Kind::Damage, run.first, {}, run.first};
  }
  const Address lastHeader = run.limit - 2 * kWord;
  const Address stop = run.first <= run.top && run.top < lastHeader ? run.top : lastHeader;
  const uint64_t forbidden =
      ((layout.alignment - 1) & ~kFlagBits) | kIsMmapped | (run.inMainArena ? kNonMainArena : 0);
  SequentialReader<Word> read(image);

  Address previous;
  Address chunk = run.first;
  for (uint64_t head = read(chunk + kWord);;) {
    const uint64_t size = head & ~kFlagBits;
    if ((head & forbidden) != 0 || size < 4 * kWord || size > stop - chunk) break;
    const Address next = chunk + size;
    head = read(next + kWord);
    // The remainder at the end of a full heap looks like a used chunk, but was never allocated.
    if (head == kPreviousInUse && !run.inMainArena && size == 4 * kWord) [[unlikely]] {
      if (const auto end = endOfFences(image, layout, run, next)) {
        return {RunEnd::Kind::Fence, chunk, previous, *end};
      }
    }
    const bool markedUsed = (head & kPreviousInUse) != 0;
    // A free chunk's size is repeated at its end. If not, it is the next header that is wrong.
    const bool sound = markedUsed || read(next) == size;
    if (!visit(chunk, size, markedUsed || !sound) || !sound) [[unlikely]] {
      return {RunEnd::Kind::Damage, next, chunk, next};
    }
    previous = chunk;
    chunk = next;
  }
  return classifyEnd(image, layout, run, chunk, previous);
}

template <class Word>
RunEnd collectChunks(const Image& image, const Layout& layout, const Run& run, BlockMap& blocks,
                     WalkedChunks& chunks) {
  constexpr uint64_t kWord = sizeof(Word);
  return forEachChunk<Word>(image, layout, run, [&](Address chunk, uint64_t size, bool isUsed) {
    if (isUsed) {
      blocks.add(chunk + 2 * kWord, size - kWord);
      if (mayBeTcache(size, kWord)) [[unlikely]]
        chunks.tcacheSized.push_back(chunk + 2 * kWord);
    } else {
      chunks.free.add(size - kWord);
    }
    return true;
  });
}

}  // namespace

MEMWALK_HOT RunEnd walkRun(const Image& image, const Layout& layout, const Run& run,
                           BlockMap& blocks, WalkedChunks& chunks) {
  return layout.word == 8 ? collectChunks<uint64_t>(image, layout, run, blocks, chunks)
                          : collectChunks<uint32_t>(image, layout, run, blocks, chunks);
}

std::vector<WalkedChunk> lastChunks(const Image& image, const Layout& layout, const Run& run,
                                    size_t count) {
  std::vector<WalkedChunk> chunks;
  const auto keep = [&](Address chunk, uint64_t size, bool isUsed) {
    if (chunks.size() == count) chunks.erase(chunks.begin());
    chunks.push_back({chunk, size, isUsed});
    return true;
  };
  layout.word == 8 ? forEachChunk<uint64_t>(image, layout, run, keep)
                   : forEachChunk<uint32_t>(image, layout, run, keep);
  return chunks;
}

RunEnd probeRun(const Image& image, const Layout& layout, const Run& run, uint64_t& steps) {
  const auto count = [&](Address, uint64_t, bool) { return steps != 0 && --steps != 0; };
  return layout.word == 8 ? forEachChunk<uint64_t>(image, layout, run, count)
                          : forEachChunk<uint32_t>(image, layout, run, count);
}

}  // namespace memwalk::glibc
