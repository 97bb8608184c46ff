#include "allocators/sgen/sgen.hpp"

#include "allocators/sgen/damage.hpp"
#include "allocators/sgen/major_block.hpp"
#include "allocators/sgen/state.hpp"
#include "heap/slab_heap.hpp"

namespace memwalk::sgen {
namespace {

constexpr const char* kAllocator = "sgen";

// Objects without references are scanned too, as an IntPtr in one may keep a malloc block. A GC
// handle has tags in its low bits, and so points into its object.
constexpr SpanTraits kTraits{.collected = true, .interiorPointers = true};

enum List : uint32_t { Free, Unswept, EmptyBlocks };

// The steps of reading the heap as three zones, in the order of run().
class HeapWalk {
 public:
  HeapWalk(const Target& target, const State& state, HeapFacts& facts)
      : target_(target), image_(*target.image), state_(state), facts_(facts), sizes_(image_) {}

  void run(const WalkOptions& options, std::vector<Span>& spans) {
    const uint32_t nursery = addZone("nursery", {state_.nursery}, {"free"});
    facts_.zones[nursery].bookkeeping = {state_.scanStarts};
    const uint32_t major = addMajorHeap();
    facts_.zones[major].bookkeeping = state_.grayQueues;
    const uint32_t large = addLargeObjects();
    SlabHeap heap(kAllocator, image_, options, facts_, std::move(slabs_));
    for (const Address record : badRecords_) heap.reportDamage(badRecord(record));
    spans.push_back({nursery, walkNursery(heap, nursery), kTraits});
    for (const MajorBlock& block : blocks_) releaseSlots(heap, block);
    for (const Address block : state_.emptyBlocks)
      heap.addFree(Range::sized(block, MajorBlock::kBytes), major, {EmptyBlocks});
    for (const Range range : freeInSections_) heap.addFree(range, large, {Free});
    std::move(heap).finish(spans);
    if (!isCollecting_) return;
    facts_.midUpdate = "SGen was in the middle of a collection";
    facts_.caveats.warn(
        "SGen was in the middle of a collection, so some objects in use may count as garbage.");
  }

 private:
  uint32_t nextZone() const { return static_cast<uint32_t>(facts_.zones.size()); }

  uint32_t addZone(const char* name, std::vector<Range> memory,
                   std::initializer_list<const char*> lists) {
    Zone zone{.allocator = kAllocator,
              .name = name,
              .memory = RangeSet(std::move(memory)),
              .managed = true};
    for (const char* list : lists) zone.freeLists.push_back({.name = list});
    facts_.zones.push_back(std::move(zone));
    return nextZone() - 1;
  }

  // A block that is left out is in no zone, and so is scanned as a root.
  uint32_t addMajorHeap() {
    std::vector<Range> memory;
    for (const Address start : state_.majorBlocks) {
      const std::optional<MajorBlock> block = MajorBlock::at(image_, start);
      if (!block) {
        badRecords_.push_back(start);
        continue;
      }
      blocks_.push_back(*block);
      memory.push_back(block->range());
      slabs_.push_back({block->slot(0), block->slotBytes, block->slots(), nextZone(), kTraits});
    }
    for (const Address start : state_.emptyBlocks)
      memory.push_back(Range::sized(start, MajorBlock::kBytes));
    return addZone("major heap", std::move(memory), {"free", "unswept", "empty blocks"});
  }

  // A large object takes whole chunks of a section, or has a mapping of its own.
  uint32_t addLargeObjects() {
    constexpr uint64_t kChunkBytes = 4 * kKiB;
    std::vector<Range> memory;
    std::vector<Range> taken;
    for (const Address object : state_.largeObjects) {
      const Address record = object - state_.largeHeaderBytes;
      const uint64_t bytes = sizeOfLargeObject(image_, object);
      if (bytes == 0) {
        badRecords_.push_back(record);
        continue;
      }
      slabs_.push_back({object, bytes, 1, nextZone(), kTraits});
      const Address section = object.alignedDown(kLargeSectionBytes);
      const bool isInSection = isLargeSection(image_, section);
      const uint64_t unit = isInSection ? kChunkBytes : target_.pageBytes;
      taken.push_back({record.alignedDown(unit), (object + bytes).alignedUp(unit)});
      memory.push_back(isInSection ? Range::sized(section, kLargeSectionBytes) : taken.back());
      if (isInSection) taken.push_back(Range::sized(section, kChunkBytes));
    }
    if (state_.brokenLink) badRecords_.push_back(state_.brokenLink);
    // Where objects are missing, what lies between the others is not known to be free.
    const uint32_t zone = addZone("large objects", badRecords_.empty() ? memory : taken, {"free"});
    freeInSections_ = facts_.zones[zone].memory - RangeSet(std::move(taken));
    return zone;
  }

  void releaseSlots(SlabHeap& heap, const MajorBlock& block) {
    for (uint64_t i = 0; i < block.slots(); ++i) {
      const Address slot = block.slot(i);
      const Address word = image_.pointer(slot);
      if (block.isFree(word)) {
        heap.release(slot, {Free});
      } else if (block.awaitsSweep(image_, slot) || isForwarded(word)) {
        heap.release(slot, {Unswept});
      } else if (!sizes_.isVtable({word.value & ~kTagMask})) {
        heap.reportDamage(badObject(slot));
      }
    }
  }

  // Also notes whether an object's first word shows a collection.
  bool isForwarded(Address word) {
    if ((word.value & kTagMask) == 0) return false;
    const Address target{word.value & ~kTagMask};
    const bool isCopied = (word.value & kForwardedTag) != 0 && sizes_.of(target) != 0;
    isCollecting_ = isCollecting_ || isCopied || sizes_.isVtable(target);
    return isCopied;
  }

  BlockMap walkNursery(SlabHeap& heap, uint32_t zone) {
    BlockMap objects(state_.nursery, {.granuleShift = 3, .slack = 0});
    for (const Range room : state_.fragments) heap.addFree(room, zone, {Free});
    for (const Range part : RangeSet({state_.nursery}) - state_.fragments)
      walkNurseryPart(heap, zone, part, objects);
    return objects;
  }

  // Between the objects are zeros, and arrays of a class that is one of Mono's variables.
  void walkNurseryPart(SlabHeap& heap, uint32_t zone, Range part, BlockMap& objects) {
    Range last{part.start, part.start};
    const auto freeUpTo = [&](Address end) {
      if (last.end < end) heap.addFree({last.end, end}, zone, {Free});
    };
    for (Address at = part.start.alignedUp(8); at < part.end;) {
      const Address word = image_.pointer(at);
      if (!word) {
        at += 8;
        continue;
      }
      const bool isFiller = state_.variables.contains(Range::sized(word, 1));
      const bool isCopied = isForwarded(word);
      const uint64_t bytes = isFiller ? sizes_.ofFiller(at)
                                      : sizes_.of(isCopied ? Address{word.value & ~kTagMask} : at);
      if (bytes == 0 || bytes > part.end - at) {
        freeUpTo(at);
        return heap.reportUnread({at, part.end}, zone,
                                 badNurseryObject(at, last.empty() ? Range() : last));
      }
      if (!isFiller && !isCopied) {
        freeUpTo(at);
        objects.add(at, bytes);
        last = Range::sized(at, bytes);
      }
      at += bytes;
    }
    freeUpTo(part.end);
  }

  const Target& target_;
  const Image& image_;
  const State& state_;
  HeapFacts& facts_;
  ObjectSizes sizes_;
  std::vector<MajorBlock> blocks_;
  std::vector<Slab> slabs_;
  std::vector<Address> badRecords_;
  RangeSet freeInSections_;
  bool isCollecting_ = false;
};

class Sgen final : public Allocator {
 public:
  std::string_view name() const override { return kAllocator; }

  bool locate(const Program& program) override {
    if (!program.target.image || program.memory.wordBytes() != 8) return false;
    const Module* module = program.findModule("mono_gc_register_bridge_callbacks", "libmonosgen");
    if (module != nullptr) state_ = findState(*program.target.image, *module);
    return state_.has_value();
  }

  // A collection shows in the objects that it has tagged, and the walk then asks for another try.
  std::vector<pid_t> busyThreads(std::span<const Thread> /*threads*/,
                                 const Memory& /*memory*/) const override {
    return {};
  }

  void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
            HeapFacts& facts) const override {
    if (state_) HeapWalk(target, *state_, facts).run(options, spans);
  }

 private:
  std::optional<State> state_;
};

}  // namespace

std::unique_ptr<Allocator> makeAllocator() { return std::make_unique<Sgen>(); }

}  // namespace memwalk::sgen
