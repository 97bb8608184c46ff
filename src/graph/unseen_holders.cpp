#include "graph/unseen_holders.hpp"

#include <bit>
#include <map>
#include <set>

#include "graph/interior_pointers.hpp"

namespace memwalk {
namespace {

struct BlockKind {
  uint64_t sizeClass;
  uint32_t stack;
  Address firstWordInModule;  // a vtable or a type object
  unsigned pointerWords;      // a bit for each of its first words

  auto operator<=>(const BlockKind&) const = default;
};

// Sizes are compared by these, so that leaked strings of every length are of a few kinds.
uint64_t leadingBitsOf(uint64_t bytes) {
  constexpr uint64_t kClassesInADoubling = 4;
  return roundDown(bytes, std::max<uint64_t>(std::bit_floor(bytes) / kClassesInADoubling, 1));
}

BlockKind kindOfBlock(const Block& block, const Target& target, const BlockIndex& index,
                      const AllocationStacks* stacks) {
  constexpr uint64_t kWordsCompared = 4;
  const Image& image = *target.image;
  const auto allocation = findAllocation(stacks, *block.span, block.range.start);
  BlockKind kind{.sizeClass = leadingBitsOf(block.bytes),
                 .stack = allocation ? allocation->stack : 0};
  for (uint64_t i = 0; i < std::min(kWordsCompared, block.bytes / image.wordBytes()); ++i) {
    const Address word = image.pointer(block.range.start + i * image.wordBytes());
    const Region* region = i == 0 ? target.regionAt(word) : nullptr;
    if (region != nullptr && region->isFileBacked()) kind.firstWordInModule = word;
    if (index.find(word)) kind.pointerWords |= 1U << i;
  }
  return kind;
}

// A function that a thread called earlier has often saved its registers there.
std::set<BlockNumber> blocksInDeadFrames(const Target& target, const BlockIndex& index,
                                         const Roots& roots) {
  std::set<BlockNumber> blocks;
  Scanner scanner(*target.image, index);
  for (const Range range : roots.sleepersDeadFrames) scanner.push(range);
  while (!scanner.pending().empty()) {
    for (const Pointer& pointer : scanner.scanBatch()) {
      if (pointer.isInBlock()) blocks.insert(pointer.block);
    }
  }
  return blocks;
}

}  // namespace

std::vector<BlockNumber> chooseHeldUnseen(std::span<const BlockNumber> lost, const Target& target,
                                          const BlockIndex& index, const Roots& roots,
                                          const AllocationStacks* stacks) {
  const std::set<BlockNumber> handled = blocksInDeadFrames(target, index, roots);
  std::map<BlockKind, uint64_t> countByKind;
  std::vector<BlockNumber> chosen;
  for (const bool wasHandled : {true, false}) {
    BlockIndex::Cursor cursor(index);
    for (const BlockNumber block : lost) {
      if (handled.contains(block) == wasHandled &&
          ++countByKind[kindOfBlock(cursor.seek(block), target, index, stacks)] <=
              roots.unseen.count()) {
        chosen.push_back(block);
      }
    }
  }
  return chosen;
}

}  // namespace memwalk
