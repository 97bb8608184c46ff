#pragma once

#include <array>
#include <span>
#include <vector>

#include "allocators/glibc/bins.hpp"

namespace memwalk::glibc {

// A thread's cache is itself a used chunk: a counter for each bin, then a head for each.
struct TcacheFormat {
  unsigned bins;
  unsigned counterBytes;
  bool countsRoom;  // rather than entries
  // A chunk is 16 bytes larger than asked when the remainder would be too small to keep. From 2.43
  // glibc may also round the request up twice.
  unsigned mostExtraBytes;

  constexpr bool hasKeys() const { return counterBytes == 2; }
  constexpr uint64_t headsOffset() const { return uint64_t{bins} * counterBytes; }
  constexpr uint64_t chunkBytes(uint64_t word) const {
    return roundUp(headsOffset() + (bins + 1) * word, 16);
  }
};

inline constexpr std::array<TcacheFormat, 3> kTcacheFormats = {{
    {64, 1, false, 16},  // 2.26 to 2.29
    {64, 2, false, 16},  // 2.30 to 2.41
    {76, 2, true, 32},   // from 2.42
}};

constexpr bool mayBeTcache(uint64_t chunkBytes, uint64_t word) {
  const uint64_t smallest = kTcacheFormats.front().chunkBytes(word);
  const TcacheFormat largest = kTcacheFormats.back();
  return chunkBytes - smallest <= largest.chunkBytes(word) + largest.mostExtraBytes - smallest;
}

struct ThreadCache {
  Address block;
  TcacheFormat format;
  std::optional<pid_t> thread;  // unknown for one that a fork left without its thread
};

struct FoundCaches {
  std::vector<ThreadCache> caches;
  // Some thread's TLS did not lead to a cache that we know, though the thread may have one.
  bool mayLackSome = false;
};

// The format that the used block at `block` would have as a tcache, judging by its size alone.
std::optional<TcacheFormat> formatOf(const FreeListReader& reader, Address block);

// Finds each thread's cache through its TLS, and among `candidates` those that no thread leads to.
// The latter may be lookalikes until readTcaches has followed their lists.
FoundCaches findTcaches(const FreeListReader& reader, const Target& target,
                        std::span<const Arena> arenas, std::span<const Address> candidates);

void voteOnTcaches(const FreeListReader& reader, std::span<const ThreadCache> caches,
                   LinkVote& vote);

void readTcaches(FreeListReader& reader, std::span<const ThreadCache> caches, Links links);

// glibc writes a key into the second word of each cached block. This notes the blocks that have
// lost it. It comes after readTcaches.
void checkTcacheKeys(FreeListReader& reader, std::span<const ThreadCache> caches, Links links,
                     const Target& target);

}  // namespace memwalk::glibc
