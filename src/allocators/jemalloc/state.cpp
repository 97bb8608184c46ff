#include "allocators/jemalloc/state.hpp"

#include <elf.h>

#include <set>

#include "heap/variables.hpp"

namespace memwalk::jemalloc {
namespace {

struct Variable {
  Address at;
  Address value;
};

template <class Wanted>
std::vector<Variable> variablesOf(const Image& image, const Module& module, Wanted wanted) {
  std::vector<Variable> found;
  forEachPointer(image, module.data(), [&](Address at, Address value) {
    if (wanted(value)) found.push_back({at, value});
  });
  return found;
}

// True of a base, and of the first leaf, which is too large for the block that was there.
bool isFirstInBaseBlock(const Memory& memory, Address address) {
  return address.value % BaseBlock::kAlignment == BaseBlock::kFirstAllocation &&
         !baseBlockAround(memory, address).empty();
}

bool isFirstLeaf(const Memory& memory, Address address) {
  return isFirstInBaseBlock(memory, address) &&
         baseBlockAround(memory, address).size() > RadixTree::kNodeBytes;
}

Address rootFrom(Address slot, Address covered) {
  return slot - covered.value / RadixTree::kLeafReach * kWordBytes;
}

// An entry's record says which GiB the leaf covers, and so which of the root's slots holds it.
std::optional<Address> rootAbove(const Image& image, Variable slot, const Layout& layout) {
  const Range leaf = Range::sized(slot.value, RadixTree::kNodeBytes);
  for (const Extent& extent : image.extentsIn(leaf)) {
    const Range part = extent.range.clippedTo(leaf);
    for (Address at = part.start; at < part.end; at += kWordBytes) {
      const Address record{image.word(at) & layout.recordMask};
      const Address start = record ? image.pointer(record + ExtentRecord::kAddress) : Address();
      const uint64_t page = start.value % RadixTree::kLeafReach / kExtentPageBytes;
      if (start && leaf.start + page * kWordBytes == at) return rootFrom(slot.at, start);
    }
  }
  return std::nullopt;
}

bool hasClassTable(const Image& image, const Module& module, const Layout& layout) {
  const auto isLargest = [&](Address word) { return word.value == layout.classBytes.back(); };
  std::vector<uint64_t> table(layout.classBytes.size());
  for (const Variable last : variablesOf(image, module, isLargest)) {
    image.read(last.at - (table.size() - 1) * kWordBytes, std::as_writable_bytes(std::span(table)));
    if (table == layout.classBytes) return true;
  }
  return false;
}

// The variables point at each arena, which lies in the oldest block of its base.
void findBases(const Image& image, std::span<const Variable> pointers, Instance& instance) {
  std::set<Address> tried;
  for (const Variable pointer : pointers) {
    if (!tried.insert(pointer.value.alignedDown(BaseBlock::kAlignment)).second) continue;
    if (const auto base = readBase(image, baseBlockAround(image, pointer.value), instance.layout)) {
      instance.bases.emplace(base->arenaIndex, *base);
    }
  }
}

// Each thread remembers the leaves that it has used, as pairs of an address and a leaf.
bool remembersLeaf(const Image& image, Address thread, const Instance& instance) {
  constexpr uint64_t kPairs = 16;
  for (uint64_t i = 0; i < kPairs; ++i) {
    const Address pair = thread + instance.layout.thread.leafCache + i * 2 * kWordBytes;
    const uint64_t slot = image.word(pair) / RadixTree::kLeafReach;
    const Address leaf = image.pointer(pair + kWordBytes);
    if (leaf && slot % kPairs == i && leaf == image.pointer(instance.root + slot * kWordBytes))
      return true;
  }
  return false;
}

// One variable points into a ring of the data of every thread that may have a cache. Others are
// locks that name their last owner, which may have exited.
bool findThreads(const Image& image, std::span<const Variable> pointers, Instance& instance) {
  constexpr uint64_t kLastLivingState = 2;
  const uint64_t ring = instance.layout.thread.ring;
  const auto nextOf = [&](Address thread) {
    const Address next = image.pointer(thread + ring);
    return image.pointer(next + ring + kWordBytes) == thread ? next : Address();
  };
  const auto first = std::find_if(pointers.begin(), pointers.end(), [&](Variable pointer) {
    return remembersLeaf(image, pointer.value, instance) &&
           image.integer(pointer.value + instance.layout.thread.state, 1) <= kLastLivingState &&
           image.pointer(image.pointer(pointer.value + ring + kWordBytes) + ring) == pointer.value;
  });
  if (first == pointers.end()) return false;
  // nextOf checks each backward link, so the only cycle leads back to the first thread.
  Address thread = first->value;
  do {
    instance.threads.push_back(thread);
    thread = nextOf(thread);
  } while (thread && thread != first->value);
  if (!thread) instance.threadsBreakAt = instance.threads.back();
  return true;
}

std::optional<Instance> tryLayout(const Image& image, const Module& module,
                                  std::span<const Variable> pointers, const Layout& layout) {
  if (!hasClassTable(image, module, layout)) return std::nullopt;
  Instance instance{.layout = layout};
  findBases(image, pointers, instance);
  const auto first = instance.bases.find(0);
  if (first == instance.bases.end() || !first->second.whole) return std::nullopt;
  if (first->second.blocks.size() == 1) return instance;

  const RangeSet blocks(first->second.blocks);
  for (const Variable pointer : pointers) {
    if (!blocks.overlaps(Range::sized(pointer.value, 1))) continue;
    instance.basePointers.push_back(pointer.value);
    if (instance.root || !isFirstLeaf(image, pointer.value)) continue;
    const std::optional<Address> root = rootAbove(image, pointer, layout);
    if (root && module.data().contains(Range::sized(*root, RadixTree::kNodeBytes)))
      instance.root = *root;
  }
  if (!instance.root || !findThreads(image, pointers, instance)) return std::nullopt;
  return instance;
}

}  // namespace

bool mayHaveJemalloc(const Module& module) {
  constexpr uint64_t kLeastThreadData = 3 * kKiB / 2;
  return module.segment(PT_TLS).value_or(Range()).size() >= kLeastThreadData &&
         module.data().bytes() > RadixTree::kNodeBytes;
}

bool hasBase(const Image& image, const Module& module) {
  const auto isBase = [&](Address value) { return isFirstInBaseBlock(image, value); };
  return !variablesOf(image, module, isBase).empty();
}

std::optional<Instance> findInstance(const Image& image, const Module& module) {
  const std::vector<Variable> pointers = variablesOf(image, module, [&](Address value) {
    return value && value.isAligned(kWordBytes) && !module.range().contains(value) &&
           image.extentAt(value) != nullptr;
  });
  for (const Layout& layout : knownLayouts()) {
    if (auto instance = tryLayout(image, module, pointers, layout)) return instance;
  }
  return std::nullopt;
}

// The first leaf is mapped next to the first extent, so it covers its own GiB or a neighbour.
std::optional<Address> estimateRoot(const Memory& memory, const Module& module) {
  constexpr uint64_t kMostSearched = 32 * kMiB;
  std::vector<uint64_t> words(64 * kKiB / kWordBytes);
  for (const Range data : module.data()) {
    const Address end = std::min(data.end, data.start + kMostSearched);
    for (Address at = data.start.alignedUp(kWordBytes); at < end; at += words.size() * kWordBytes) {
      const auto part = std::span(words).first(std::min(words.size(), (end - at) / kWordBytes));
      memory.read(at, std::as_writable_bytes(part));
      for (size_t i = 0; i < part.size(); ++i) {
        if (isFirstLeaf(memory, {part[i]})) return rootFrom(at + i * kWordBytes, {part[i]});
      }
    }
  }
  return std::nullopt;
}

}  // namespace memwalk::jemalloc
