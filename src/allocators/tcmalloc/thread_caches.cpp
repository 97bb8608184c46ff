#include "allocators/tcmalloc/thread_caches.hpp"

#include <elf.h>

#include <set>

namespace memwalk::tcmalloc {
namespace {

// An upper bound on the static TLS that lies below each thread pointer.
uint64_t threadLocalBytes(const Program& program) {
  constexpr uint64_t kMostPadding = 128;
  constexpr uint64_t kMostBytes = 16 * kMiB;
  uint64_t bytes = 0;
  for (const Module& module : program.modules) {
    if (const std::optional<Range> block = module.segment(PT_TLS)) {
      bytes += std::min(block->size(), kMostBytes) + kMostPadding;
    }
  }
  return std::min(bytes, kMostBytes);
}

class CacheFinder {
 public:
  CacheFinder(const Image& image, std::span<const SizeClass> classes)
      : image_(image), classes_(classes) {}

  // Returns whether a cache is there.
  bool consider(Address record, std::optional<pid_t> thread = {}) {
    if (!isCache(record)) return false;
    if (seen_.insert(record).second) caches_.push_back({record, thread});
    return true;
  }

  void searchThreadLocals(const Thread& thread, uint64_t bytes) {
    const Address end = thread.threadPointer();
    for (uint64_t back = kWordBytes; end && back <= bytes; back += kWordBytes) {
      if (consider(image_.pointer(end - back), thread.id())) return;
    }
  }

  std::vector<ThreadCache> withNeighbours() && {
    size_t followed = 0;
    while (followed < caches_.size()) {
      const Address record = caches_[followed++].record;
      for (unsigned link = CacheRecord::kLinks; link < CacheRecord::kBytes; link += kWordBytes) {
        consider(image_.pointer(record + link));
      }
    }
    return std::move(caches_);
  }

 private:
  // Each list repeats its class's size. The first few are enough to tell.
  bool isCache(Address record) const {
    constexpr uint64_t kListsChecked = 8;
    if (!record || !record.isAligned(CacheRecord::kAlignment)) return false;
    for (uint64_t i = 1; i <= kListsChecked; ++i) {
      const Address size = ThreadCache{record}.list(i) + CacheRecord::kListBlockBytes;
      if (static_cast<uint32_t>(image_.word(size)) != classes_[i].blockBytes) return false;
    }
    return true;
  }

  const Image& image_;
  std::span<const SizeClass> classes_;
  std::set<Address> seen_;
  std::vector<ThreadCache> caches_;
};

}  // namespace

std::vector<ThreadCache> findThreadCaches(const Program& program, const State& state,
                                          std::span<const SizeClass> classes) {
  const Image& image = *program.target.image;
  CacheFinder finder(image, classes);
  const uint64_t localBytes = threadLocalBytes(program);
  for (const Thread& thread : program.target.threads) finder.searchThreadLocals(thread, localBytes);
  forEachVariable(image, state, [&](Address /*at*/, uint64_t word) { finder.consider({word}); });
  return std::move(finder).withNeighbours();
}

}  // namespace memwalk::tcmalloc
