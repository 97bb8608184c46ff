#include "allocators/pymalloc/pool.hpp"

namespace memwalk::pymalloc {

std::optional<Pool> readPool(const Memory& memory, Address start, const Geometry& geometry) {
  std::array<std::byte, PoolHeader::kBytes> header{};
  if (!memory.read(start, header)) return std::nullopt;
  const auto count = [&](unsigned offset) { return load<uint32_t>(&header[offset]); };
  if (count(PoolHeader::kSizeClass) >= kSizeClasses) return std::nullopt;

  const auto blockBytes = static_cast<uint32_t>((count(PoolHeader::kSizeClass) + 1) * kSizeStep);
  const uint32_t carvedBytes = count(PoolHeader::kCarvedBytes);
  if (count(PoolHeader::kLastOffset) != geometry.poolBytes - blockBytes ||
      carvedBytes <= PoolHeader::kBytes || carvedBytes > geometry.poolBytes ||
      (carvedBytes - PoolHeader::kBytes) % blockBytes != 0) {
    return std::nullopt;
  }
  return Pool{.range = Range::sized(start, geometry.poolBytes),
              .freeList = {load<uint64_t>(&header[PoolHeader::kFreeList])},
              .arenaIndex = count(PoolHeader::kArenaIndex),
              .blockBytes = blockBytes,
              .carvedBlocks = (carvedBytes - PoolHeader::kBytes) / blockBytes,
              .usedBlocks = count(PoolHeader::kUsedBlocks)};
}

}  // namespace memwalk::pymalloc
