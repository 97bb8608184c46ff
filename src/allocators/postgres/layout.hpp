#pragma once

#include <optional>

#include "target/image.hpp"

namespace memwalk::postgres {

// The fields of MemoryContextData, with which every context begins.
inline constexpr uint64_t kAllocatedBytes = 8;
inline constexpr uint64_t kParent = 24;
inline constexpr uint64_t kFirstChild = 32;
inline constexpr uint64_t kNextChild = 48;
inline constexpr uint64_t kName = 56;
inline constexpr uint64_t kIdent = 64;
inline constexpr uint64_t kCommonBytes = 80;

// Those of an AllocSet, and of its blocks.
inline constexpr uint64_t kSetBlocks = 80;
inline constexpr uint64_t kSetFreeLists = 88;
inline constexpr uint64_t kSetFreeListCount = 11;
inline constexpr uint64_t kSetBlockBytes = 40;

enum class Kind : uint8_t { AllocSet, Generation, Slab, Bump };

// What differs between releases. It is learnt from the top context, which is an AllocSet.
struct Layout {
  uint64_t allocSetTag;
  // Before 16, a chunk's header has its size and a pointer. From then on it is one packed word.
  bool hasPackedHeaders;
  // 17 gave that word a fourth bit for the kind, and made the contexts' sizes 32 bits wide.
  bool hasNarrowFields;

  static std::optional<Layout> of(Address top, const Image& image);

  std::optional<Kind> kindOf(Address context, const Image& image) const;
  uint64_t allocSetBytes() const { return hasNarrowFields ? 200 : 224; }
  uint64_t chunkHeaderBytes(Kind kind) const;
  // The size of a chunk of an AllocSet or a Generation, less its header; nothing if that header is
  // wrong. `room` is what its block has in use after the header.
  std::optional<uint64_t> payloadBytes(Kind kind, Address block, Address chunk, uint64_t room,
                                       const Image& image) const;
};

}  // namespace memwalk::postgres
