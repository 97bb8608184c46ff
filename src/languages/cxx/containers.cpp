#include "languages/cxx/containers.hpp"

namespace memwalk::cxx {
namespace {

constexpr uint64_t kLargestBuffer = 64 * kGiB;

// Whether an allocator would give `block` to one who asked for `bytes`.
bool fits(uint64_t bytes, Range block) {
  constexpr uint64_t kSmallestClass = 40;
  return bytes <= block.size() && block.size() - bytes <= kSmallestClass + bytes / 4;
}

// A first test for ownedBy, with no branch to mispredict. `first` lies among the blocks.
bool mayOwn(uint64_t first, uint64_t second, uint64_t third) {
  return ((static_cast<int>(second - first <= third - first) &
           static_cast<int>(third - first < kLargestBuffer)) |
          (static_cast<int>(second < kLargestBuffer) &
           (static_cast<int>(third - 1 < kLargestBuffer) | static_cast<int>(second > 1)))) != 0;
}

// Small numbers agree by chance, so the list of a small table has to be as long as it says.
bool hasItsNodes(const HashTable& table, const Image& image) {
  constexpr uint64_t kMostFollowed = 16;
  Address node = table.firstNode;
  uint64_t followed = 0;
  for (; node && followed < kMostFollowed; ++followed) node = image.pointer(node);
  return node ? table.size > followed : table.size == followed;
}

// A buffer with its length and its capacity has the same three words as a string. V8's has that
// figure a third time, and many begin with zeros.
bool isMoreLikeBuffer(const Words& words, const Image& image) {
  constexpr uint64_t kExamined = 16;
  const Bytes first = image.view(Range::sized(words.pointer(0), std::min(words[1], kExamined)));
  return words[3] == words[2] || cString(first).size() < std::min(words[1], kExamined);
}

struct Owned {
  Shape shape;
  BlockNumber block;
};

// If `words` begin a string, a vector or a hash table, the block that its first one points to.
std::optional<Owned> ownedBy(const Words& words, const Image& image, const BlockIndex& index,
                             GuessRules rules) {
  constexpr uint64_t kInlineText = 15;
  const Address start = words.pointer(0);
  const uint64_t second = words[1];
  const uint64_t third = words[2];
  const bool mayBeVector = start.value <= second && second <= third && start.value < third &&
                           third - start.value < kLargestBuffer;
  const bool mayBeString =
      rules.hasLibstdcxx && second <= third && third > kInlineText && third < kLargestBuffer;
  const std::optional<HashTable> table = hashTableAt(words);
  if (!mayBeVector && !mayBeString && !table) return std::nullopt;

  const Span* span = index.spanOfBlockStartingAt(start);
  if (span == nullptr) return std::nullopt;
  const Range block = span->blocks.blockAt(start);
  const BlockNumber number = span->blocks.numberAt(start);
  if (rules.hasLibstdcxx && table && fits(second * image.wordBytes(), block) &&
      hasItsNodes(*table, image))
    return Owned{Shape::HashBuckets, number};
  if (mayBeVector && fits(third - start.value, block)) return Owned{Shape::VectorStorage, number};
  if (!mayBeString || !fits(third + 1, block)) return std::nullopt;
  const Bytes terminator = image.view(Range::sized(start + second, 1));
  if (!terminator.empty() && terminator.front() != std::byte{0}) return std::nullopt;
  if (rules.isStrict && (terminator.empty() || isMoreLikeBuffer(words, image))) return std::nullopt;
  return Owned{Shape::StringText, number};
}

}  // namespace

bool ContainerFinder::propose(Shape shape, BlockNumber block, uint64_t blockBytes,
                              uint64_t holder) {
  const unsigned rank = TypeProposals::kFirstRankWithType + static_cast<unsigned>(shape);
  const unsigned before =
      proposals_.propose(block, {rank, holder, types_.numberOf(shape, blockBytes)});
  // A block with a higher rank keeps it, so it must end a list of nodes, which may be a cycle.
  return shape == Shape::HashNode ? before < rank : before != rank;
}

// The nodes are one long list, but the buckets lead into it all along, so that the cache misses
// of many stretches can overlap.
void ContainerFinder::proposeHashNodes(const Words& table, uint64_t holder) {
  constexpr size_t kAhead = 16;
  std::vector<Address> nodes{hashTableAt(table)->firstNode};
  const Range buckets = Range::sized(table.pointer(0), table[1] * image_.wordBytes());
  for (const Extent& extent : image_.extentsIn(buckets)) {
    forEachWord(extent.bytes(buckets), image_.wordBytes(), [&](size_t /*offset*/, uint64_t word) {
      if (word != 0) nodes.push_back({word});
    });
  }
  while (!nodes.empty()) {
    std::vector<std::pair<BlockNumber, uint64_t>> blocks;  // with their sizes
    for (size_t i = 0; i < nodes.size(); ++i) {
      index_.prefetch(nodes[std::min(i + kAhead, nodes.size() - 1)]);
      const Span* span = index_.table().find(nodes[i]);
      if (span == nullptr || !span->blocks.isStart(nodes[i])) continue;
      nodes[blocks.size()] = nodes[i];
      blocks.emplace_back(span->blocks.numberAt(nodes[i]), span->blocks.blockAt(nodes[i]).size());
    }
    size_t kept = 0;
    for (size_t i = 0; i < blocks.size(); ++i) {
      proposals_.prefetch(blocks[std::min(i + kAhead, blocks.size() - 1)].first);
      if (propose(Shape::HashNode, blocks[i].first, blocks[i].second, holder))
        nodes[kept++] = nodes[i];
    }
    nodes.resize(kept);
    for (size_t i = 0; i < kept; ++i) {
      image_.prefetch(nodes[std::min(i + kAhead, kept - 1)]);
      nodes[i] = image_.pointer(nodes[i]);
    }
  }
}

template <class Word>
void ContainerFinder::notePointers(Bytes bytes, uint64_t holder) {
  const Range bounds = index_.bounds();
  const std::byte* const end = bytes.data() + bytes.size();
  size_t count = count_;
  for (const std::byte* at = bytes.data(); end - at >= ptrdiff_t{3 * sizeof(Word)};
       at += sizeof(Word)) {
    places_[count] = {at, end, holder};
    count += Address{load<Word>(at)} - bounds.start < bounds.size() ? 1 : 0;
    if (count == places_.size()) [[unlikely]] {
      count_ = std::exchange(count, 0);
      finish();
    }
  }
  count_ = count;
}

template <class Word>
void ContainerFinder::examinePlaces() {
  size_t kept = 0;
  for (const Place place : std::span(places_).first(std::exchange(count_, 0))) {
    const auto word = [&](size_t position) {
      return load<Word>(place.start + position * sizeof(Word));
    };
    places_[kept] = place;
    kept += mayOwn(word(0), word(1), word(2)) ? 1 : 0;
  }
  const std::span<const Place> likely = std::span(places_).first(kept);
  for (const Place& place : likely) index_.prefetch({load<Word>(place.start)});
  for (const auto& [start, end, holder] : likely) {
    const Words words({start, end}, sizeof(Word));
    const std::optional<Owned> owned = ownedBy(words, image_, index_, rules_);
    if (!owned || owned->block == holder) continue;
    // The types of owned blocks do not go by size.
    if (propose(owned->shape, owned->block, 0, holder) && owned->shape == Shape::HashBuckets)
      proposeHashNodes(words, holder);
  }
}

void ContainerFinder::search(Bytes bytes, uint64_t holder) {
  image_.wordBytes() == 8 ? notePointers<uint64_t>(bytes, holder)
                          : notePointers<uint32_t>(bytes, holder);
}

void ContainerFinder::search(Range range, uint64_t holder) {
  range.start = range.start.alignedUp(image_.wordBytes());
  for (const Extent& extent : image_.extentsIn(range)) search(extent.bytes(range), holder);
}

MEMWALK_HOT void ContainerFinder::finish() {
  image_.wordBytes() == 8 ? examinePlaces<uint64_t>() : examinePlaces<uint32_t>();
}

}  // namespace memwalk::cxx
