#pragma once

#include <atomic>
#include <functional>

#include "base/page_size.hpp"
#include "graph/scanner.hpp"

namespace memwalk {

// A pointer into a block, and who has it.
struct Link {
  uint64_t source;
  Pointer pointer;
  // If asked for: how far into its source the word lies.
  uint32_t offset = kUnknownOffset;

  // The word was encoded by a pool, or lies beyond a break in the source's memory.
  static constexpr uint32_t kUnknownOffset = UINT32_MAX;
};

// A set of pages that may have false members. Any thread may add to it.
class PageFilter {
 public:
  void add(Address address) {
    if (!mayHave(address))
      std::atomic_ref(bits_[wordOf(address)]).fetch_or(bitOf(address), std::memory_order_relaxed);
  }
  bool mayHave(Address address) const {
    return (__atomic_load_n(&bits_[wordOf(address)], __ATOMIC_RELAXED) & bitOf(address)) != 0;
  }

 private:
  static constexpr size_t kWords = 32 * kKiB;  // 8 GiB of pages, and it stays in the cache

  static size_t wordOf(Address address) { return address.value / kSmallestPageBytes / 64 % kWords; }
  static uint64_t bitOf(Address address) {
    return uint64_t{1} << address.value / kSmallestPageBytes % 64;
  }

  ZeroedArray<uint64_t> bits_{kWords};
};

// Finds the pointers that a Scanner does, and keeps track of where each came from. They are handed
// over in batches, in the order of their sources.
class LinkScanner {
 public:
  using Sink = std::function<void(std::span<const Link>)>;

  struct Options {
    const PageFilter* wanted;  // if set, pointers to other pages may be left out
    bool withOffsets;
  };

  LinkScanner(const Image& image, const BlockIndex& index, Sink sink, Options options = {})
      : wordBytes_(image.wordBytes()),
        spans_(index.table()),
        scanner_(image, index),
        sink_(std::move(sink)),
        options_(options) {
    if (options.withOffsets) scanner_.keepPlaces();
  }

  void scan(const Block& block) {
    scanner_.push(block);
    attribute(block.number);
  }
  void scan(Range range, uint64_t source);
  void scan(Bytes bytes, uint64_t source) {
    scanner_.push(bytes);
    attribute(source);
  }
  // Hands over what is left.
  void finish();

 private:
  static constexpr size_t kBatchPieces = 512;

  struct Source {
    uint64_t number;
    const std::byte* start;  // null unless this piece is its first
  };

  void attribute(uint64_t source) {
    const std::vector<Bytes>& pending = scanner_.pending();
    for (bool isFirst = true; sources_.size() < pending.size(); isFirst = false)
      sources_.push_back({source, isFirst ? pending[sources_.size()].data() : nullptr});
    if (sources_.size() >= kBatchPieces) scanPending();
  }
  void scanPending();
  void locate(std::span<const Address> words, size_t lastPiece);
  static uint32_t offsetOf(const std::byte* place, const Source& source);
  void handOver();

  unsigned wordBytes_;
  const SpanTable& spans_;
  Scanner scanner_;
  Sink sink_;
  Options options_;
  std::vector<Source> sources_;        // of the pieces that are pending
  std::vector<uint16_t> piecesEnded_;  // before each word
  std::vector<Link> links_;
  size_t linkCount_ = 0;
};

}  // namespace memwalk
