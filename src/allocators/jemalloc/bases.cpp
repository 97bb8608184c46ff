#include "allocators/jemalloc/bases.hpp"

#include <array>
#include <set>

namespace memwalk::jemalloc {

Range baseBlockAround(const Memory& memory, Address address) {
  const Address start = address.alignedDown(BaseBlock::kAlignment);
  std::array<std::byte, BaseBlock::kUnusedBytes + kWordBytes> header{};
  if (!start || !memory.read(start, header)) return {};
  const auto word = [&](unsigned offset) { return load<uint64_t>(&header[offset]); };
  const Range block = Range::sized(start, word(BaseBlock::kSize));
  const Range unused = Range::sized({word(BaseBlock::kUnusedStart)}, word(BaseBlock::kUnusedBytes));
  const bool agrees =
      block.end.isAligned(BaseBlock::kAlignment) && unused.end == block.end && unused.start > start;
  return agrees ? block : Range();
}

std::optional<Base> readBase(const Memory& memory, Range block, const Layout& layout) {
  if (block.empty() || memory.pointer(block.start + BaseBlock::kNext)) return std::nullopt;
  const Address record = block.start + BaseBlock::kFirstAllocation;
  Base base{.record = record,
            .arenaIndex = static_cast<uint32_t>(memory.word(record + BaseRecord::kArenaIndex)),
            .hooks = memory.pointer(record + BaseRecord::kHooks),
            .blocks = {block}};
  std::set<Address> seen;
  Address next = memory.pointer(record + layout.baseBlocks);
  for (; next && next != block.start && seen.insert(next).second;
       next = memory.pointer(next + BaseBlock::kNext)) {
    const Range newer = baseBlockAround(memory, next);
    if (newer.start != next) break;
    base.blocks.push_back(newer);
  }
  base.whole = next == block.start;
  return base;
}

}  // namespace memwalk::jemalloc
