#include "allocators/sgen/state.hpp"

#include <bit>
#include <set>

#include "allocators/sgen/major_block.hpp"
#include "heap/variables.hpp"

namespace memwalk::sgen {
namespace {

// A record comes before each large object. Mono 6.8 links the objects by one more word before the
// record. 6.12 has them in an array list.
constexpr uint64_t kLargeRecordBytes = 16;
constexpr uint64_t kLinkedRecordBytes = 24;

class StateSearch {
 public:
  StateSearch(const Image& image, const Module& module)
      : image_(image), sizes_(image), state_{.variables = module.data()} {
    forEachPointer(image, state_.variables, [&](Address place, Address value) {
      if (value.isAligned(8) && image.extentAt(value) != nullptr)
        pointers_.push_back({place, value});
    });
  }

  std::optional<State> run() && {
    for (const Variable& variable : pointers_) {
      tryNursery(variable.value);
      tryArrayList(variable.place);
      tryLargeObjectList(variable.value);
      tryEmptyBlocks(variable);
    }
    if (state_.nursery.empty() || state_.majorBlocks.empty()) return std::nullopt;
    for (const Variable& variable : pointers_) {
      tryFragments(variable.place);
      // An empty section is freed, so this one shows that the list was missed.
      if (state_.largeObjects.empty() && isLargeSection(image_, variable.value))
        state_.brokenLink = variable.value;
    }
    findGrayQueues();
    return std::move(state_);
  }

 private:
  struct Variable {
    Address place;
    Address value;
  };

  // The nodes of a list as far as `isNode` accepts them, and none twice.
  template <class IsNode>
  std::vector<Address> follow(Address node, uint64_t linkOffset, IsNode isNode) const {
    std::vector<Address> nodes;
    std::set<Address> seen;
    while (node && isNode(node) && seen.insert(node).second) {
      nodes.push_back(node);
      node = image_.pointer(node + linkOffset).alignedDown(4);  // the low bits are marks
    }
    return nodes;
  }

  // A GCMemSection. A nursery that can grow has a table for its largest size.
  void tryNursery(Address section) {
    constexpr uint64_t kBytesPerScanStart = 8 * kKiB;
    const Address start = image_.pointer(section);
    const uint64_t scanStarts = image_.word(section + 40);
    if (!std::has_single_bit(scanStarts) || scanStarts > 64 * kGiB / kBytesPerScanStart) return;
    const Range whole = Range::sized(start, scanStarts * kBytesPerScanStart);
    const Range used{start, image_.pointer(section + 8)};
    const Range table = Range::sized(image_.pointer(section + 16), scanStarts * 8);
    if (!start.isAligned(whole.size()) || used.empty() || used.size() < 64 * kKiB ||
        !used.end.isAligned(8) || !whole.contains(used) || !image_.knows(used) ||
        !image_.knows(table))
      return;
    state_.nursery = used;
    state_.scanStarts = table;
  }

  // An SgenFragmentAllocator has the fragments that have room, and then all of them. A list of
  // spare records, which describe what was free before, has no such pair.
  void tryFragments(Address allocator) {
    const auto roomOf = [&](Address fragment) {
      return Range{image_.pointer(fragment + 16), image_.pointer(fragment + 24)};
    };
    const auto isFragment = [&](Address fragment) {
      const Address start = image_.pointer(fragment + 8);
      const Range room = roomOf(fragment);
      return state_.nursery.contains(start) && start <= room.start && room.start <= room.end &&
             room.end <= state_.nursery.end;
    };
    const std::vector<Address> open = follow(image_.pointer(allocator), 0, isFragment);
    if (open.empty()) return;
    const std::vector<Address> all = follow(image_.pointer(allocator + 8), 32, isFragment);
    if (std::ranges::find(all, open.front()) == all.end()) return;
    std::vector<Range> rooms(open.size());
    std::ranges::transform(open, rooms.begin(), roomOf);
    state_.fragments = state_.fragments | RangeSet(std::move(rooms));
  }

  // An SgenArrayList has 32 buckets, each twice as large as the one before.
  std::vector<Address> entriesOfArrayList(Address list) const {
    constexpr uint64_t kFirstBucket = 32;
    const uint64_t capacity = image_.word(list + 256) & UINT32_MAX;
    uint64_t left = image_.word(list + 264) & UINT32_MAX;
    if (left > capacity || !std::has_single_bit(capacity + kFirstBucket)) return {};
    std::vector<Address> entries;
    for (uint64_t bucket = 0; left != 0; ++bucket) {
      const uint64_t count = std::min(left, kFirstBucket << bucket);
      const Range slots = Range::sized(image_.pointer(list + bucket * 8), count * 8);
      if (!image_.knows(slots)) return {};
      for (const Extent& extent : image_.extentsIn(slots)) {
        forEachWord(extent.bytes(slots), 8, [&](size_t /*offset*/, uint64_t word) {
          if (word != 0) entries.push_back(Address{word}.alignedDown(4));
        });
      }
      left -= count;
    }
    return entries;
  }

  bool isBlockOfObjects(Address start) {
    const std::optional<MajorBlock> block = MajorBlock::at(image_, start);
    for (uint64_t i = 0; block && i < block->slots(); ++i) {
      if (block->isFree(image_.pointer(block->slot(i)))) continue;
      const uint64_t bytes = sizes_.of(block->slot(i));
      return bytes != 0 && bytes <= block->slotBytes;
    }
    return false;
  }

  bool isLargeObject(Address object) {
    const uint64_t bytes = sizeOfLargeObject(image_, object);
    return bytes != 0 && sizes_.isVtable({image_.word(object) & ~kTagMask});
  }

  // A list is recognised by the majority of its entries, so that one damaged entry does not hide
  // it.
  void tryArrayList(Address list) {
    std::vector<Address> entries = entriesOfArrayList(list);
    const auto areMost = [&](auto isOfKind) {
      return 2 * static_cast<size_t>(std::ranges::count_if(entries, isOfKind)) > entries.size();
    };
    if (areMost([&](Address entry) { return isBlockOfObjects(entry); })) {
      state_.majorBlocks = std::move(entries);
    } else if (areMost([&](Address entry) { return isLargeObject(entry + kLargeRecordBytes); })) {
      setLargeObjects(std::move(entries), kLargeRecordBytes);
    }
  }

  void tryLargeObjectList(Address head) {
    const auto hasSize = [&](Address node) {
      return sizeOfLargeObject(image_, node + kLinkedRecordBytes) != 0;
    };
    if (!isLargeObject(head + kLinkedRecordBytes)) return;
    std::vector<Address> nodes = follow(head, 0, hasSize);
    const Address last = nodes.back();
    if (setLargeObjects(std::move(nodes), kLinkedRecordBytes) && image_.pointer(last))
      state_.brokenLink = last;
  }

  bool setLargeObjects(std::vector<Address> records, uint64_t recordBytes) {
    if (records.size() <= state_.largeObjects.size()) return false;
    for (Address& record : records) record += recordBytes;
    state_.largeObjects = std::move(records);
    state_.largeHeaderBytes = recordBytes;
    state_.brokenLink = {};
    return true;
  }

  // Empty blocks are zero but for their links, and a variable beside the list counts them.
  void tryEmptyBlocks(const Variable& variable) {
    std::vector<Address> blocks = follow(variable.value, 0, [&](Address block) {
      return block.isAligned(MajorBlock::kBytes) && image_.word(block + 8) == 0 &&
             image_.knows(Range::sized(block, MajorBlock::kBytes));
    });
    const bool isCounted = image_.word(variable.place - 8) == blocks.size() ||
                           image_.word(variable.place + 8) == blocks.size();
    if (isCounted && blocks.size() > std::max<size_t>(1, state_.emptyBlocks.size()))
      state_.emptyBlocks = std::move(blocks);
  }

  // The gray queues' sections are the largest slots of SGen's internal allocator. Each superblock
  // of that begins with a pointer to its descriptor, which points back.
  void findGrayQueues() {
    constexpr uint64_t kSuperblockBytes = 16 * kKiB;
    constexpr uint64_t kSectionBytes = 8184;
    for (const Range written : image_.written()) {
      for (Address at = written.start.alignedUp(kSuperblockBytes); written.contains(at);
           at += kSuperblockBytes) {
        const Address descriptor = image_.pointer(at);
        if (image_.extentAt(descriptor) != nullptr && image_.pointer(descriptor + 32) == at + 8 &&
            image_.integer(descriptor + 20, 4) == kSectionBytes)
          state_.grayQueues.push_back(Range::sized(at, kSuperblockBytes));
      }
    }
  }

  const Image& image_;
  ObjectSizes sizes_;
  State state_;
  std::vector<Variable> pointers_;
};

}  // namespace

std::optional<State> findState(const Image& image, const Module& module) {
  return StateSearch(image, module).run();
}

uint64_t sizeOfLargeObject(const Image& image, Address object) {
  const uint64_t bytes = roundUp(image.word(object - kLargeRecordBytes) & ~uint64_t{1}, 8);
  const bool isSound = bytes > kLargestSmallObject && object.isAligned(8) &&
                       image.knows(Range::sized(object, bytes));
  return isSound ? bytes : 0;
}

}  // namespace memwalk::sgen
